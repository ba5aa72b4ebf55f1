package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The values of mounts.mode.
const (
	ReadOnly  = "read-only"
	ReadWrite = "read-write"
)

// Mount is a folder of the owner's that their sandbox has under /mnt.
type Mount struct {
	Path string `toml:"path"` // Required
	Mode string `toml:"mode"` // `read-only`, the default, or `read-write`
	Name string `toml:"name"` // Its name under `/mnt`; by default the folder's
}

func (c *Config) checkMounts() error {
	names := map[string]bool{}
	for i := range c.Mounts {
		m := &c.Mounts[i]
		path := m.Path
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
			home, _ := os.UserHomeDir()
			path = filepath.Join(home, rest)
		}
		actual, err := filepath.EvalSymlinks(path + "/.")
		if !filepath.IsAbs(path) || err != nil {
			return fmt.Errorf("mounts.path %q is no folder: give one that exists, starting with / or ~/", m.Path)
		}
		m.Path, m.Mode, m.Name = actual, cmp.Or(m.Mode, ReadOnly), cmp.Or(m.Name, filepath.Base(path))
		if err := oneOf("mounts.mode", &m.Mode, ReadOnly, ReadWrite); err != nil {
			return err
		} else if names[m.Name] || strings.Contains(m.Name, "/") || strings.Trim(m.Name, ".") == "" {
			return fmt.Errorf("the mount of %s cannot be /mnt/%s: give it a name of its own", m.Path, m.Name)
		}
		names[m.Name] = true
	}
	return nil
}
