package routines

import (
	"testing"
	"time"

	"github.com/chela-assistant/chela/agent/tools"
)

func TestWhichStepsHoldWhatWasRead(t *testing.T) {
	for command, derived := range map[string]bool{
		"echo 'Total: 1250' > report": true, "cat export-0417.csv": true, "printf 'best is Widget' > report": true,
		"awk -F, '{s += $2} END {print s}' sales.csv": false, "grep amount sales.csv | head -n 2": false, "echo done": false,
		"echo 42 > total": true, "echo '天气晴朗' > out": true, `echo "Total: $(cat t)" > out`: false, "echo item,amount > copy.csv": false,
	} {
		var trail Trail
		for _, call := range [][2]string{{"cat sales.csv", "item,amount\nWidget,1250\nexport-0417.csv,2"}, {command, ""}} {
			trail.Add(tools.Intent{Tool: "shell", Arguments: map[string]any{"command": call[0]}}, tools.Result{Text: call[1]})
		}
		if r, err := trail.routine(false); err != nil || (r.Steps[1].Basis != "") != derived {
			t.Errorf("%s gave %+v, %v", command, r.Steps, err)
		}
	}
}

func TestOnlyWholeValuesBecomeParameters(t *testing.T) {
	values := Values(dates(time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)))
	values["path"] = "a.csv"
	const text = "cp a.csv a.csv data.csv log-2027-01-02.txt 2027-01/ 2027-01-25 {{.ID}}"
	lifted := values.lift(text)
	if lifted != "cp {{path}} {{path}} data.csv log-{{today}}.txt {{month}}/ 2027-01-25 {{.ID}}" || values.Fill(lifted) != text {
		t.Errorf("got %s", lifted)
	}
}
