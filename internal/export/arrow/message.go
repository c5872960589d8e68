package arrow

import (
	"encoding/binary"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// This file builds the tables of Arrow's Message.fbs and File.fbs. A slot is a
// field's place in its table, and vectors are built from their end.

const (
	magic      = "ARROW1"
	alignment  = 8
	prefixSize = 8

	metadataV5                               = 4
	headerDictionaryBatch, headerRecordBatch = 2, 3
	codecZstd                                = 1
)

func padded(n int) int { return (n + alignment - 1) &^ (alignment - 1) }

// prefix goes before a flatbuffer of the given size. Size 0 ends the stream.
func prefix(size int) []byte {
	const continuation = 0xffffffff
	return binary.LittleEndian.AppendUint64(nil, continuation|uint64(size)<<32)
}

func (b *body) batchMessage(rows int) []byte {
	f := flatbuffers.NewBuilder(2 << 10)
	return b.message(f, headerRecordBatch, b.recordBatch(f, rows))
}

func (b *body) dictionaryMessage(id, rows int, delta bool) []byte {
	f := flatbuffers.NewBuilder(256)
	data := b.recordBatch(f, rows)
	f.StartObject(3)
	f.PrependInt64Slot(0, int64(id), 0)
	f.PrependUOffsetTSlot(1, data, 0)
	f.PrependBoolSlot(2, delta, false)
	return b.message(f, headerDictionaryBatch, f.EndObject())
}

func (b *body) size() (n int) {
	for _, buffer := range b.buffers {
		n += padded(len(buffer))
	}
	return n
}

func (b *body) message(f *flatbuffers.Builder, kind byte, header flatbuffers.UOffsetT) []byte {
	f.StartObject(4)
	f.PrependInt16Slot(0, metadataV5, 0)
	f.PrependByteSlot(1, kind, 0)
	f.PrependUOffsetTSlot(2, header, 0)
	f.PrependInt64Slot(3, int64(b.size()), 0)
	f.Finish(f.EndObject())
	return f.FinishedBytes()
}

func (b *body) recordBatch(f *flatbuffers.Builder, rows int) flatbuffers.UOffsetT {
	const pairSize = 16 // of a FieldNode, and of a Buffer
	f.StartVector(pairSize, len(b.nodes), 8)
	for _, n := range slices.Backward(b.nodes) {
		f.PrependInt64(int64(n.nulls))
		f.PrependInt64(int64(n.rows))
	}
	nodes, offset := f.EndVector(len(b.nodes)), b.size()
	f.StartVector(pairSize, len(b.buffers), 8)
	for _, buffer := range slices.Backward(b.buffers) {
		offset -= padded(len(buffer))
		f.PrependInt64(int64(len(buffer)))
		f.PrependInt64(int64(offset))
	}
	buffers := f.EndVector(len(b.buffers))
	var compression flatbuffers.UOffsetT
	if b.zstd != nil {
		f.StartObject(1)
		f.PrependInt8Slot(0, codecZstd, 0)
		compression = f.EndObject()
	}
	f.StartObject(4)
	f.PrependInt64Slot(0, int64(rows), 0)
	f.PrependUOffsetTSlot(1, nodes, 0)
	f.PrependUOffsetTSlot(2, buffers, 0)
	f.PrependUOffsetTSlot(3, compression, 0)
	return f.EndObject()
}

// A block is struct Block: where a message is in a file.
type block struct {
	offset, body int64
	metadata     int32
}

// trailer returns the end of a file, from table Footer on. Offsets in a
// flatbuffer are relative, so the schema's message is embedded whole and its
// Schema table pointed at.
func trailer(schemaMessage []byte, dictionaryBlocks, batchBlocks []block) []byte {
	const (
		messageHeader = 8 // its vtable offset in table Message
		blockSize     = 24
	)
	message := flatbuffers.Table{Bytes: schemaMessage, Pos: flatbuffers.GetUOffsetT(schemaMessage)}
	schemaAt := message.Indirect(message.Pos + flatbuffers.UOffsetT(message.Offset(messageHeader)))

	b := flatbuffers.NewBuilder(0)
	b.Prep(8, len(schemaMessage))
	schema := b.CreateByteVector(schemaMessage) - flatbuffers.SizeUOffsetT - schemaAt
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
	dictionaries, batches := vector(dictionaryBlocks), vector(batchBlocks)
	b.StartObject(4)
	b.PrependInt16Slot(0, metadataV5, 0)
	b.PrependUOffsetTSlot(1, schema, 0)
	b.PrependUOffsetTSlot(2, dictionaries, 0)
	b.PrependUOffsetTSlot(3, batches, 0)
	b.Finish(b.EndObject())
	footer := b.FinishedBytes()
	return append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...)
}
