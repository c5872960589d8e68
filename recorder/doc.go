// Package recorder records Linux perf events as perf.data, on perf_event_open
// directly. It works on linux/amd64 and linux/arm64.
//
// The recorder only moves bytes. One thread per CPU, pinned to it, copies that
// CPU's ring buffer to a file of its own, at least every 250 ms, with no lock
// and no allocation. Ordering and symbols are left to readers.
//
// The result is a directory that perf reads, or a stream in pipe format. A
// directory is readable from the moment [Start] returns, whatever then happens
// to the process or the disk, and says in its session.json whether it was
// finished. Every record that the kernel had to drop is counted, in the
// recording and in the [Summary].
//
// The package installs no signal handlers: call [Recorder.Stop] and
// [Recorder.Rotate] from your own.
package recorder
