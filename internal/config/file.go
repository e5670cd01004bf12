package config

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"waybill/internal/config/jsonc"
	"waybill/internal/fault"
)

// MaxSize is the most that a config file or an env file may hold.
const MaxSize = 4 << 20

// ReadFile returns what a file holds, or nil if there is no such file. Its error is
// a fault.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	}
	if err != nil {
		return nil, fault.New(fault.User, "config-unreadable", "%v", err)
	}
	if int64(len(data)) > limit {
		return nil, fault.New(fault.User, "config-too-large", "%s is larger than the limit of %d MiB", path, limit>>20)
	}
	return data, nil
}

// ParseDocument reads the JSON object that the named file holds. Its error is a
// fault that gives the line and column.
func ParseDocument(data []byte, path string) (*jsonc.Document, error) {
	doc, err := jsonc.Parse(data)
	if syntax, ok := errors.AsType[*jsonc.SyntaxError](err); ok {
		return nil, fault.New(fault.User, "config-syntax", "%s:%v", path, syntax).WithRemedy("%s", syntax.Hint)
	}
	if doc.Root().Kind() != '{' {
		return nil, fault.New(fault.User, "config-syntax", "%s:1:1: the file must hold an object", path).
			WithRemedy(`start from {"mcpServers": {}}`)
	}
	return doc, nil
}

// ReplaceFile puts data in the place of old, which is what the file held when it
// was read. Readers see one or the other, never a part, and a file that someone else
// has changed meanwhile is left alone. Links and permissions are kept; a new file is
// private.
func ReplaceFile(path string, old, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := writeBeside(path, data)
	defer os.Remove(temp)
	if err == nil {
		if now, err := ReadFile(path, int64(len(old))); err != nil || !bytes.Equal(now, old) {
			return fault.New(fault.User, "config-changed", "%s was changed by another program meanwhile", path).WithRemedy("try again")
		}
		err = os.Rename(temp, path)
	}
	if err != nil {
		return fault.New(fault.User, "config-unwritable", "cannot write %s: %v", path, err)
	}
	return nil
}

func writeBeside(path string, data []byte) (name string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = f.Write(data)
	if info, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, f.Chmod(info.Mode().Perm()))
	}
	return f.Name(), errors.Join(err, f.Sync(), f.Close())
}
