// Package perfdata describes Linux's perf.data format: attrs, features and
// record layouts, to decode and to encode. It does no I/O.
//
// A [Record] is borrowed bytes whose fields are decoded on request. Everything
// here is little-endian, whatever the host: package reader converts big-endian
// input as it reads. No function panics on malformed bytes, and every count is
// checked against the bytes that remain before anything is allocated.
//
// A [Session] holds what a recording says about itself, and a [Decoder] made
// from its events interprets the records whose layout depends on an attr.
//
// What is decoded into a byte slice or [Words] borrows the record's bytes, and
// lives as long as they do. Strings, and every other field, are copies.
package perfdata
