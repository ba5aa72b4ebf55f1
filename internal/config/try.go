package config

import (
	"cmp"
	"os"
)

// Try is Load for a config.toml and variables that are not written yet.
func Try(text string, variables map[string]string) (Config, error) {
	return parse([]byte(text), func(name string) string { return cmp.Or(os.Getenv(name), variables[name]) })
}
