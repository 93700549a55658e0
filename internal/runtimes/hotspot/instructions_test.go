package hotspot

import "testing"

// The instructions are GNU as's encodings.
func TestVectorInstructionsHaveTheirLengths(t *testing.T) {
	for name, code := range map[string]string{
		"vzeroupper":                     "\xc5\xf8\x77",
		"vmovsd xmm0, [rsp+8]":           "\xc5\xfb\x10\x44\x24\x08",
		"vmovsd xmm0, [rip+0x100]":       "\xc5\xfb\x10\x05\x00\x01\x00\x00",
		"vpshufd xmm1, xmm2, 3":          "\xc5\xf9\x70\xca\x03",
		"vextracti128 [rsp+0x200], ymm0": "\xc4\xe3\x7d\x39\x84\x24\x00\x02\x00\x00\x01",
		"shlx rax, rbx, rcx":             "\xc4\xe2\xf1\xf7\xc3",
		"vmovdqu32 [rax*4+0x10], zmm0":   "\x62\xf1\x7e\x48\x7f\x04\x85\x10\x00\x00\x00",
	} {
		if size := vectorSize(append([]byte(code), make([]byte, 15)...)); size != uint64(len(code)) {
			t.Errorf("%s has %d bytes, not %d", name, len(code), size)
		}
	}
}
