package checkpoints

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
)

// Relocate has the histories in a folder of home follow the workspaces from one host path to another.
// Nothing may be using them.
func Relocate(home *os.Root, folder, from, to string) error {
	logs, err := fs.Glob(home.FS(), path.Join(folder, "*", logName))
	for i := 0; i < len(logs) && err == nil && from != to; i++ {
		err = relocate(home, logs[i], from, to)
	}
	return err
}

func relocate(home *os.Root, name, from, to string) error {
	old, err := home.Open(name)
	if err != nil {
		return err
	}
	defer old.Close()
	fresh, err := home.OpenFile(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	for records := bufio.NewReader(old); err == nil; {
		var b batch
		if b, _, err = decode(records); err == nil {
			for i, c := range b.Changes {
				if under(c.Path, from) {
					b.Changes[i].Path = to + c.Path[len(from):]
				}
			}
			_, err = fresh.Write(encode(b))
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = home.Rename(name+".new", name)
	}
	return errors.Join(err, fresh.Sync(), fresh.Close())
}

// decode reads the log's next record, and returns its size too. One that a crash has cut is an early end.
func decode(records io.Reader) (b batch, size int64, err error) {
	var header [2]uint32
	if err := binary.Read(records, binary.BigEndian, &header); err != nil {
		return b, 0, err
	}
	record, err := io.ReadAll(io.LimitReader(records, int64(header[0])))
	if err == nil && (crc32.ChecksumIEEE(record) != header[1] || gob.NewDecoder(bytes.NewReader(record)).Decode(&b) != nil) {
		err = io.ErrUnexpectedEOF
	}
	return b, int64(8 + len(record)), err
}
