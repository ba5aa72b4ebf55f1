// Package service has the system's own manager keep the daemon running: systemd, or launchd on macOS.
package service

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/chela-assistant/chela/internal/textfile"
)

const label = "io.github.chela-assistant.chela"

// Manager is what a system needs to be told.
type Manager struct {
	File, Text string
	Logs       string // how to read them
	// Linger, if set, keeps the service running while its user is signed out. It may need root.
	Linger []string

	names               string // the part of Text that names the home
	start, wake, remove [][]string
}

// For describes the service of a binary and a home on this system.
func For(binary, home string) (Manager, error) {
	user, err := os.UserHomeDir()
	if strings.ContainsAny(binary+home, "\n\r") {
		return Manager{}, errors.New("the path of Chela or of its home has a line break: move it")
	} else if runtime.GOOS == "darwin" {
		return launchd(binary, home, user, os.Getuid()), err
	}
	settings, err := os.UserConfigDir()
	return systemd(binary, home, settings, os.Getuid()), err
}

const unit = `[Unit]
Description=Chela, a personal assistant
After=network.target containerd.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=%s serve
ExecReload=kill -HUP $MAINPID
Environment=%s %s
Restart=on-failure
RestartSec=5
TimeoutStartSec=30min
WatchdogSec=120
KillMode=mixed
OOMPolicy=continue

[Install]
WantedBy=%s
`

func systemd(binary, home, settings string, uid int) Manager {
	quote := func(text string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
	}
	dir, scope, target, linger := filepath.Join(settings, "systemd/user"), "--user", "default.target", []string{"loginctl", "enable-linger", strconv.Itoa(uid)}
	if uid == 0 {
		dir, scope, target, linger = "/etc/systemd/system", "--system", "multi-user.target", nil
	}
	return Manager{
		File: filepath.Join(dir, "chela.service"), Logs: "journalctl " + scope + " -u chela", Linger: linger,
		Text:   fmt.Sprintf(unit, quote(binary), quote("CHELA_HOME="+home), quote("HOME="+os.Getenv("HOME")), target),
		start:  [][]string{{"systemctl", scope, "daemon-reload"}, {"systemctl", scope, "enable", "chela"}, {"systemctl", scope, "restart", "chela"}},
		names:  quote("CHELA_HOME=" + home),
		wake:   [][]string{{"systemctl", scope, "start", "chela"}},
		remove: [][]string{{"systemctl", scope, "disable", "--now", "chela"}},
	}
}

const plist = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key><array><string>%s</string><string>serve</string></array>
	<key>EnvironmentVariables</key><dict><key>CHELA_HOME</key><string>%s</string></dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`

func launchd(binary, home, user string, uid int) Manager {
	file, log, domain := filepath.Join(user, "Library/LaunchAgents", label+".plist"), filepath.Join(user, "Library/Logs/chela.log"), fmt.Sprint("gui/", uid)
	return Manager{
		File: file, Logs: "tail " + log, Text: fmt.Sprintf(plist, label, html.EscapeString(binary), html.EscapeString(home), html.EscapeString(log)),
		names: ">" + html.EscapeString(home) + "<", wake: [][]string{{"launchctl", "kickstart", domain + "/" + label}},
		start: [][]string{{"launchctl", "bootstrap", domain, file}}, remove: [][]string{{"launchctl", "bootout", domain + "/" + label}},
	}
}

// Install writes the service's file and starts it.
func (m Manager) Install(ctx context.Context) error {
	if _, err := exec.LookPath(m.start[0][0]); err != nil {
		return fmt.Errorf("there is no %s here: have your own supervisor run `chela serve`", m.start[0][0])
	} else if _, err := os.Stat(m.File); err == nil {
		_ = Run(ctx, m.remove...) // launchd loads no service twice
	}
	if err := textfile.Replace(m.File, m.Text); err != nil {
		return err
	}
	return errors.Join(os.Chmod(m.File, 0o644), Run(ctx, m.start...))
}

// Wake starts the service if one is installed for this home, and reports whether the manager did so.
func Wake(ctx context.Context, home string) bool {
	m, err := For("", home)
	installed, _ := os.ReadFile(m.File)
	return err == nil && strings.Contains(string(installed), m.names) && Run(ctx, m.wake...) == nil
}

// Remove stops the service and deletes its file.
func (m Manager) Remove(ctx context.Context) error {
	if _, err := os.Stat(m.File); err != nil {
		return fmt.Errorf("no service is installed: there is no %s", m.File)
	}
	return errors.Join(Run(ctx, m.remove...), os.Remove(m.File))
}

// Run runs commands until one fails.
func Run(ctx context.Context, commands ...[]string) error {
	for _, c := range commands {
		if output, err := exec.CommandContext(ctx, c[0], c[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("`%s` failed (%w): %s", strings.Join(c, " "), err, strings.TrimSpace(string(output)))
		}
	}
	return nil
}
