package debuginfo

import "gostack/internal/format/decode"

// A form says how a value is stored.
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c

	// These came before DWARF 5 had split units and shared files.
	formGNUAddrIndex form = 0x1f01
	formGNUStrIndex  form = 0x1f02
	formGNURefAlt    form = 0x1f20
	formGNUStrpAlt   form = 0x1f21
)

// A value is an attribute as it is stored: a number, an index or an offset,
// by its form. Of an inline string, the number is its position. The zero value
// stands for an attribute that is absent.
type value struct {
	form   form
	number uint64
}

func (v value) present() bool { return v.form != 0 }

// An encoding is what the sizes of values depend on.
type encoding struct {
	version              uint64
	offsetSize, addrSize int
}

// variableSize is the size of a form whose values differ in size.
const variableSize = -1

// size returns how many bytes a value of a form takes.
func (e encoding) size(f form) int {
	switch f {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSup8, formRefSig8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return e.addrSize
	case formStrp, formLineStrp, formStrpSup, formSecOffset, formGNURefAlt, formGNUStrpAlt:
		return e.offsetSize
	case formRefAddr:
		if e.version == 2 {
			return e.addrSize
		}
		return e.offsetSize
	default:
		return variableSize
	}
}

// read reads one value. An unknown form fails the cursor, since nothing after it can be found.
func (e encoding) read(c *decode.Cursor, f form) value {
	if f == formIndirect {
		f = form(c.ULEB())
	}
	v := value{form: f}
	switch f {
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.number = c.ULEB()
	case formSdata:
		v.number = uint64(c.SLEB())
	case formString:
		v.number = c.Offset()
		c.SkipCString()
	case formBlock, formExprloc:
		c.Skip(c.ULEB())
	case formBlock1:
		c.Skip(c.Uint(1))
	case formBlock2:
		c.Skip(c.Uint(2))
	case formBlock4:
		c.Skip(c.Uint(4))
	case formStrx3, formAddrx3:
		low := c.Uint(2)
		v.number = c.Uint(1)<<16 | low
	default:
		// Reading a size of -1 fails, as any read past the end does.
		v.number = c.Uint(e.size(f))
	}
	return v
}

// text returns the string that a value stands for, or "". An inline string is in source.
func (u *unit) text(v value, source []byte) string {
	switch v.form {
	case formString:
		return decode.String(source, v.number)
	case formStrp:
		return decode.String(u.owner.str(), v.number)
	case formLineStrp:
		return decode.String(u.owner.lineStr(), v.number)
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		c := decode.At(u.owner.strOffsets(), u.strOffsetsBase+v.number*uint64(u.offsetSize))
		offset := c.Uint(u.offsetSize)
		if !c.Failed {
			return decode.String(u.owner.str(), offset)
		}
	case formStrpSup, formGNUStrpAlt:
		if shared := u.owner.supplement(); shared != nil {
			return decode.String(shared.str(), v.number)
		}
	default:
	}
	return ""
}

// address returns the address that a value stands for, or false if it is something else.
func (u *unit) address(v value) (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.number, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return u.indexedAddress(v.number), true
	default:
		return 0, false
	}
}

func (u *unit) indexedAddress(index uint64) uint64 {
	return decode.Uint(u.linked.addr(), u.addrBase+index*uint64(u.addrSize), u.addrSize)
}

// follow returns the unit that a reference leads to, and the entry's offset in
// it. The unit is nil if there is none to be had.
func (u *unit) follow(reference value) (*unit, uint64) {
	var file *Data
	switch reference.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return u, reference.number
	case formRefAddr:
		file = u.owner
	case formRefSup4, formRefSup8, formGNURefAlt:
		file = u.owner.supplement()
	default:
	}
	if file == nil {
		return nil, 0
	}
	if file == u.owner && reference.number-u.offset < u.size {
		return u, reference.number - u.offset
	}
	other := file.unitHolding(reference.number)
	if other == nil {
		return nil, 0
	}
	return other, reference.number - other.offset
}
