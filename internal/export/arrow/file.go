package arrow

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"
)

// A fileWriter frames IPC messages as a file whose dictionaries come after its
// record batches. The format allows that, as readers find both through the
// footer, and it spares holding or spooling every batch until the dictionaries
// are final, which the library's own file writer would need.
type fileWriter struct {
	out    io.Writer
	offset int64
	// final selects what is kept of the messages offered: the schema and the
	// record batches before it is set, the dictionaries after.
	final                 bool
	schema                []byte // its message
	dictionaries, batches []block
}

// A block is struct Block of File.fbs.
type block struct {
	offset, body int64
	metadata     int32
}

const continuation = 0xffffffff

func (f *fileWriter) Start() error { return nil }

func (f *fileWriter) Write(p []byte) (int, error) {
	n, err := f.out.Write(p)
	f.offset += int64(n)
	return n, err
}

func (f *fileWriter) WritePayload(p ipc.Payload) error {
	meta := p.Meta()
	defer meta.Release()
	var list *[]block
	var head []byte
	switch kind := ipc.NewMessage(meta, memory.NewBufferBytes(nil)).Type(); {
	case kind == ipc.MessageSchema && f.schema == nil:
		f.schema, head = slices.Clone(meta.Bytes()), append(slices.Clone(ipc.Magic), 0, 0)
	case kind == ipc.MessageRecordBatch && !f.final:
		list = &f.batches
	case kind == ipc.MessageDictionaryBatch && f.final:
		list = &f.dictionaries
	default:
		return nil
	}
	start, padded := f.offset, (meta.Len()+7)&^7
	head = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(head, continuation), uint32(padded))
	if _, err := f.Write(append(append(head, meta.Bytes()...), make([]byte, padded-meta.Len())...)); err != nil {
		return err
	}
	bodyStart := f.offset
	err := p.SerializeBody(f)
	if list != nil {
		*list = append(*list, block{offset: start, metadata: int32(bodyStart - start), body: f.offset - bodyStart})
	}
	return err
}

func (f *fileWriter) Close() error {
	footer := f.footer()
	end := append(binary.LittleEndian.AppendUint64(nil, continuation), footer...)
	_, err := f.Write(append(binary.LittleEndian.AppendUint32(end, uint32(len(footer))), ipc.Magic...))
	return err
}

// footer builds table Footer of File.fbs. Offsets in a flatbuffer are relative,
// so the schema's message is embedded whole and its Schema table pointed at.
func (f *fileWriter) footer() []byte {
	const (
		messageVersion, messageHeader = 4, 8 // vtable offsets in table Message
		blockSize                     = 24
	)
	message := flatbuffers.Table{Bytes: f.schema, Pos: flatbuffers.GetUOffsetT(f.schema)}
	schemaAt := message.Indirect(message.Pos + flatbuffers.UOffsetT(message.Offset(messageHeader)))

	b := flatbuffers.NewBuilder(0)
	b.Prep(8, len(f.schema))
	schema := b.CreateByteVector(f.schema) - flatbuffers.SizeUOffsetT - schemaAt
	vector := func(blocks []block) flatbuffers.UOffsetT {
		b.StartVector(blockSize, len(blocks), 8)
		for _, block := range slices.Backward(blocks) {
			b.PrependInt64(block.body)
			b.Pad(4)
			b.PrependInt32(block.metadata)
			b.PrependInt64(block.offset)
		}
		return b.EndVector(len(blocks))
	}
	dictionaries, batches := vector(f.dictionaries), vector(f.batches)
	b.StartObject(4)
	b.PrependInt16Slot(0, message.GetInt16Slot(messageVersion, 0), 0)
	b.PrependUOffsetTSlot(1, schema, 0)
	b.PrependUOffsetTSlot(2, dictionaries, 0)
	b.PrependUOffsetTSlot(3, batches, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}
