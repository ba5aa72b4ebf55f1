package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Backup sizes and places the daily backups.
type Backup struct {
	Keep       int    `toml:"keep"`       // How many stay; at most 1000, and 0 turns them off
	Folder     string `toml:"folder"`     // An existing one, which no sandbox reads and no other home uses; by default `backups` in the home
	MaxMB      int    `toml:"max_mb"`     // Their size together, in MiB
	Workspaces bool   `toml:"workspaces"` // Whether they hold the workspaces and their checkpoints
}

// Backups is the folder of the daily backups, unless config.toml names another, and of what a restore has replaced.
func (h Home) Backups() string { return h.join("backups") }

// checkBackup lets the folder be missing, so that an unplugged disk does not keep Chela from starting.
func (c *Config) checkBackup() (err error) {
	b := &c.Backup
	if rest, ok := strings.CutPrefix(b.Folder+"/", "~/"); ok {
		user, _ := os.UserHomeDir()
		b.Folder = filepath.Join(user, rest)
	}
	if b.Folder != "" && !filepath.IsAbs(b.Folder) {
		err = fmt.Errorf("backup.folder %q must start with / or ~/", b.Folder)
	} else if b.Folder != "" && c.Exposes(b.Folder) {
		err = fmt.Errorf("backup.folder %s can be read from a sandbox, and a backup holds your keys: choose one outside the mounts, /usr and /etc", b.Folder)
	}
	return errors.Join(err, between("backup.keep", b.Keep, 0, 1000), between("backup.max_mb", b.MaxMB, 1, 1<<30))
}

// Exposes reports whether a sandbox may read a folder that is not in the home.
func (c Config) Exposes(folder string) bool {
	for _, m := range append([]Mount{{Path: "/usr"}, {Path: "/etc"}}, c.Mounts...) {
		if Within(m.Path, folder) {
			return true
		}
	}
	return false
}

// Within reports whether an absolute path is a folder or lies in it, once links are followed.
func Within(folder, path string) bool {
	relative, err := filepath.Rel(Real(folder), Real(path))
	return err == nil && filepath.IsLocal(relative)
}

// Real follows the links in as much of an absolute path as exists.
func Real(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Real(parent), filepath.Base(path))
	}
	return path
}
