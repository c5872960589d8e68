package cli

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// FinishedBy returns a time, in Unix ns on this machine's clock, by which an
// input had been recorded, or 0 if it shows none. dir is its directory, if any.
//
// It is the last change of the input's inodes, which unlike the modification
// time is never set back by tar, rsync or touch.
func FinishedBy(path, dir string) int64 {
	if path == Stdin {
		path = "/proc/self/fd/0"
	}
	if dir == "" {
		return changeTime(path)
	}
	entries, _ := os.ReadDir(dir) // opening the recording reports this
	var last int64
	for _, entry := range entries {
		last = max(last, changeTime(filepath.Join(dir, entry.Name())))
	}
	return last
}

// changeTime returns 0 unless path is a regular file whose times are exact and from the local clock.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG || unix.Statfs(path, &fs) != nil {
		return 0
	}
	const zfsMagic = 0x2fc12fc1
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		if stat.Ctim.Nsec == 0 { // small ext4 inodes keep whole seconds
			stat.Ctim.Sec++
		}
		return stat.Ctim.Nano()
	}
	return 0
}
