package openclaw

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chela-assistant/chela/internal/message"
	"github.com/chela-assistant/chela/internal/schedule"
)

// Job is a job as `cron add` takes it.
type Job struct {
	Name, Text string
	Kind, When string // a flag and its value
	Schedule   schedule.Schedule
	Paused     bool
}

func (h *Home) readJobs() {
	var all []any
	for _, row := range h.state["cron_jobs"] { // first, since the file may be what an upgrade left behind
		all = append(all, h.decode("a job in "+stateFile, row.text("json")))
	}
	file := h.json(h.path(cmp.Or(h.config.text("cron.store"), "cron/jobs.json")))
	if asNode(file) != nil {
		file = asNode(file)["jobs"]
	}
	seen, stopped := map[string]bool{}, h.config.at("cron").off()
	every := cmp.Or(h.agent.text("heartbeat.every"), "30m")
	for _, value := range append(all, asList(file)...) {
		j := asNode(value)
		id := cmp.Or(j.text("id"), j.text("jobId"))
		if seen[id] && id != "" || len(j) == 0 {
			continue
		}
		seen[id] = true
		name := message.Clip(cmp.Or(j.text("name"), id), 60)
		switch declared, agent := j.text("declarationKey"), j.text("agentId"); {
		case agent != "" && agent != h.agentID:
			h.Leave("the job "+name, "it belongs to the agent "+agent)
		case j.text("payload.kind") == "heartbeat":
			if i := slices.IndexFunc(h.state["cron_job_scratch"], func(row node) bool { return row.text("job_id") == id }); i >= 0 {
				h.Files["HEARTBEAT.md"] = cmp.Or(strings.TrimSpace(h.state["cron_job_scratch"][i].text("content")), h.Files["HEARTBEAT.md"])
			}
		case strings.HasPrefix(declared, "skill-collection-review") || strings.HasPrefix(declared, "memory-core:"):
			h.Leave("the job "+name, "it is OpenClaw's own upkeep")
		default:
			if job, err := translate(j, time.Now()); err != nil {
				h.Leave("the job "+name, err)
			} else {
				job.Name, job.Paused = name, j.off() || stopped
				h.Jobs = append(h.Jobs, job)
				h.compare(name, j)
			}
		}
	}
	h.readHeartbeat(every, stopped)
}

func (h *Home) readHeartbeat(every string, stopped bool) {
	if _, err := strconv.Atoi(every); err == nil {
		every += "m"
	}
	if h.Files["HEARTBEAT.md"] = paragraphs(h.agent.text("heartbeat.prompt"), h.Files["HEARTBEAT.md"]); stopped || h.Files["HEARTBEAT.md"] == "" || regexp.MustCompile(`^0+[a-z]*$`).MatchString(every) {
		return
	}
	if h.Heartbeat = every; h.agent.get("heartbeat.activeHours") != nil {
		h.Leave("the heartbeat's active hours", "`chela cron quiet 22:00-07:00` holds results at night")
	}
}

// compare lists what a job has that Chela's has not.
func (h *Home) compare(name string, j node) {
	var lost []string
	if to := j.text("delivery.to"); to != "" || j.text("delivery.mode") == "none" {
		lost = append(lost, "delivery")
	}
	if j.text("payload.model") != "" {
		lost = append(lost, "model")
	}
	if tools := j.list("payload.toolsAllow"); tools != nil && !slices.Contains(tools, "*") {
		lost = append(lost, "limit on tools")
	}
	if lost != nil {
		h.Leave("the "+strings.Join(lost, " and ")+" of the job "+name, "it runs as yours, and answers where you last wrote")
	}
}

func translate(j node, now time.Time) (job Job, err error) {
	kind, s := j.text("payload.kind"), j.at("schedule")
	job.Text = strings.TrimSpace(strings.ReplaceAll(cmp.Or(j.text("payload.message"), j.text("payload.text")), "\r\n", "\n"))
	if j["trigger"] != nil || kind == "command" || kind == "script" {
		return job, errors.New("it runs a program on the host; `chela cron add --gate COMMAND` runs one in the sandbox")
	} else if job.Text == "" {
		return job, errors.New("it has no text; `chela cron add` makes it anew")
	}
	zone, err := schedule.Zone(cmp.Or(s.text("tz"), "Local")) // the machine's, as in OpenClaw
	if err != nil {
		return job, err
	}
	switch job.Kind = s.text("kind"); job.Kind {
	case "cron":
		job.When = regexp.MustCompile(`^\d+\s+((\S+\s+){4}\S+)$`).ReplaceAllString(strings.TrimSpace(s.text("expr")), "$1") // a fixed second
	case "every":
		job.Kind, job.When = interval(s, zone)
	case "at":
		at := moment(cmp.Or(s.text("at"), s.text("atMs")))
		if !at.After(now) {
			return job, errors.New("its time has passed, or cannot be read; `chela cron add --at TIME` makes it anew")
		}
		job.When = at.UTC().Format(time.RFC3339)
	default:
		return job, fmt.Errorf("Chela has no schedule of the kind %q; see `chela cron --help`", job.Kind) //nolint:staticcheck // a name
	}
	job.Schedule, err = schedule.Parse(job.Kind, job.When, zone, now)
	return job, err
}

// interval keeps the time of day of a daily or weekly one, since Chela counts from the moment of adding.
func interval(s node, zone *time.Location) (kind, when string) {
	ms, _ := strconv.ParseFloat(s.text("everyMs"), 64)
	anchor := moment(s.text("anchorMs")).In(zone)
	if weekday, keeps := map[float64]any{24 * 3600e3: "*", 7 * 24 * 3600e3: int(anchor.Weekday())}[ms]; keeps && !anchor.IsZero() {
		return "cron", fmt.Sprintf("%d %d * * %v", anchor.Minute(), anchor.Hour(), weekday)
	}
	return "every", fmt.Sprintf("%.0fs", ms/1000)
}

// moment reads Unix milliseconds or ISO 8601, which with no offset is UTC.
func moment(text string) time.Time {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(ms)
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return t
		}
	}
	return time.Time{}
}
