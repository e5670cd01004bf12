package config

import (
	"fmt"
	"os"
	"path/filepath"
)

// DefaultPath is the config file to use when none is named.
func DefaultPath() (string, error) {
	return locate("WAYBILL_CONFIG", "XDG_CONFIG_HOME", ".config", "waybill/config.json")
}

// DefaultDataDir is the data folder to use when none is named.
func DefaultDataDir() (string, error) {
	return locate("WAYBILL_DATA", "XDG_DATA_HOME", ".local/share", "waybill")
}

// locate follows the XDG convention on every system, so that one set of
// instructions holds everywhere.
func locate(ownVariable, xdgVariable, underHome, name string) (string, error) {
	if path := os.Getenv(ownVariable); path != "" {
		return filepath.Abs(path)
	}
	if base := os.Getenv(xdgVariable); filepath.IsAbs(base) {
		return filepath.Join(base, name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, ownVariable)
	}
	return filepath.Join(home, underHome, name), nil
}
