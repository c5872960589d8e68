package elffile

import "debug/elf"

type relocation struct{ addr, symbol, addend uint64 }

func (s *Section) eachRelocation(visit func(relocation)) error {
	data, err := s.Data()
	if err != nil {
		return err
	}
	f, hasAddend := s.file, s.kind != elf.SHT_REL
	size := int(f.bySize(4, 8)) * (2 + oneIf(hasAddend))
	for d := (fields{f, data}); len(d.b) >= size; {
		r := relocation{addr: d.word(), symbol: d.word() >> f.bySize(8, 32)}
		if hasAddend {
			r.addend = d.word()
		}
		visit(r)
	}
	return nil
}

// Relocated is Data with the pointers into the file itself filled in. In a
// 64-bit position-independent file, some linkers leave them zero.
func (s *Section) Relocated() ([]byte, error) {
	data, err := s.Data()
	relocations := s.file.Section(".rela.dyn")
	if err != nil || relocations == nil || !s.file.Wide || len(data) < 8 {
		return data, err
	}
	err = relocations.eachRelocation(func(r relocation) {
		if at := r.addr - s.Addr; r.symbol == 0 && at <= uint64(len(data)-8) {
			s.file.Order.PutUint64(data[at:], r.addend)
		}
	})
	return data, err
}
