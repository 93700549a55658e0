package perfdata

import (
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/format/perfevent"
)

// A feature is something that perf says about a recording: in a section after
// the records of a file, or in a record at the start of a pipe.
type feature uint64

// featureParsers has the features that we use, by perf's numbers.
var featureParsers = map[feature]func(r *Recording, data []byte) error{
	2:  (*Recording).parseBuildIDs,
	3:  func(r *Recording, data []byte) error { return parseText(data, &r.Host) },
	4:  func(r *Recording, data []byte) error { return parseText(data, &r.release) },
	6:  func(r *Recording, data []byte) error { return parseText(data, &r.machine) },
	12: (*Recording).parseEventNames,
	21: (*Recording).parseSampleTimes,
	24: (*Recording).parseDirectoryVersion,
}

var errShortFeature = errors.New("a description of the recording is shorter than it says")

func checked(c *decode.Cursor) error {
	if c.Failed {
		return errShortFeature
	}
	return nil
}

// text reads a string that has its padded length before it.
func text(c *decode.Cursor) string { return decode.String(c.Bytes(c.Uint(4)), 0) }

func parseText(data []byte, into *string) error {
	c := decode.At(data, 0)
	*into = text(&c)
	return checked(&c)
}

func (r *Recording) parseEventNames(data []byte) error {
	c := decode.At(data, 0)
	count := c.Uint(4)
	attrSize := c.Uint(4)
	for i := uint64(0); i < count && !c.Failed; i++ {
		c.Skip(attrSize)
		ids := c.Uint(4)
		name := text(&c)
		c.Skip(8 * ids)
		if i < uint64(len(r.events.all)) && name != "" {
			r.events.all[i].Name = name
		}
	}
	return checked(&c)
}

func (r *Recording) parseSampleTimes(data []byte) error {
	c := decode.At(data, 0)
	first := c.Uint(8)
	last := c.Uint(8)
	r.span = max(time.Duration(last-first), 0)
	return checked(&c)
}

func (r *Recording) parseDirectoryVersion(data []byte) error {
	if version := decode.Uint(data, 0, 8); version != 1 {
		return fmt.Errorf("its directory is of version %d, and gostack reads version 1", version)
	}
	r.needsRings = true
	return nil
}

func (r *Recording) parseBuildIDs(data []byte) error {
	for c := decode.At(data, 0); c.More(); {
		size := perfevent.SizeOf(decode.From(data, c.Offset()))
		if err := r.parseBuildID(c.Bytes(uint64(size))); err != nil {
			return err
		}
	}
	return nil
}

// parseBuildID reads one entry of the table, or the record that "perf inject -b" puts in a pipe.
func (r *Recording) parseBuildID(record []byte) error {
	const (
		idAt    = 12
		longest = 20
		pathAt  = 36
		hasSize = 1 << 15
	)
	if len(record) <= pathAt {
		return errors.New("an entry of the build ids is too short")
	}
	misc := decode.Uint(record, 4, 2)
	mode := misc & unix.PERF_RECORD_MISC_CPUMODE_MASK
	if mode == unix.PERF_RECORD_MISC_GUEST_KERNEL || mode == unix.PERF_RECORD_MISC_GUEST_USER {
		return nil
	}
	id := record[idAt : idAt+longest]
	if misc&hasSize != 0 {
		id = id[:min(record[idAt+longest], longest)]
	} else {
		// An older perf pads an id of 8 or 16 bytes with zeros.
		for len(id) > 4 && decode.Uint(id, uint64(len(id)-4), 4) == 0 {
			id = id[:len(id)-4]
		}
	}
	path := decode.String(record, pathAt)
	// perf lists the kernel by the path of its image, if it found one.
	if mode == unix.PERF_RECORD_MISC_KERNEL && isKernelImage(path) {
		path = kernelName
	}
	return r.files.list(path, hex.EncodeToString(id))
}

// describe takes one of perf's own records, by which a pipe says what a file has in its header.
func (r *Recording) describe(record []byte) error {
	body := record[perfevent.HeaderSize:]
	switch perfevent.KindOf(record) {
	case attrRecord:
		size := decode.Uint(body, 4, 4)
		if size < smallestAttr || size > uint64(len(body)) {
			return fmt.Errorf("an event cannot be described in %d of %d bytes", size, len(body))
		}
		return r.events.add(perfevent.ParseAttr(body[:size]), body[size:])
	case featureRecord:
		if parse := featureParsers[feature(decode.Uint(body, 0, 8))]; parse != nil {
			return parse(r, decode.From(body, 8))
		}
	case buildIDRecord:
		return r.parseBuildID(record)
	case eventUpdateRecord:
		const newName = 2
		if e := r.events.byID[decode.Uint(body, 8, 8)]; e != nil && decode.Uint(body, 0, 8) == newName {
			e.Name = decode.String(body, 16)
		}
	}
	return nil
}
