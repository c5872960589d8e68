package symbol

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func kernelRelease() string {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		return ""
	}
	return unix.ByteSliceToString(u.Release[:])
}

// identify compares an open file with the inode that the kernel recorded.
//
// Devices are not compared: their numbers change between boots, and on btrfs
// stat reports another one than the kernel records. A differing inode counts
// only on file systems that keep inode numbers and report the recorded ones,
// which overlayfs, FUSE and network file systems need not.
func identify(file *os.File, recorded File) identity {
	fd := int(file.Fd())
	var stat unix.Stat_t
	var fs unix.Statfs_t
	if recorded.Inode == 0 || unix.Fstat(fd, &stat) != nil || unix.Fstatfs(fd, &fs) != nil {
		return unproven
	}
	const zfsMagic = 0x2fc12fc1
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
		// These give a deleted file's number to the next one created.
		if now, ok := generation(fd); ok && recorded.Generation != 0 && now != uint32(recorded.Generation) {
			return otherFile
		}
	case unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
	default:
		if stat.Ino != recorded.Inode {
			return unproven
		}
	}
	if stat.Ino != recorded.Inode {
		return otherFile
	}
	return sameFile
}

// writtenSince reports whether a file's contents changed after a time in Unix ns.
// Neither of its times shows that alone: a modification time can be set to
// anything, and the inode's also moves when perf links the file into its cache.
func writtenSince(file *os.File, since int64) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil &&
		since < stat.Mtim.Nano() && stat.Mtim.Nano() <= stat.Ctim.Nano() && stat.Ctim.Nano() <= time.Now().UnixNano()
}

func generation(fd int) (uint32, bool) {
	// FS_IOC_GETVERSION differs from FS_IOC_GETFLAGS only in its type, 'v' for 'f'.
	const getVersion = unix.FS_IOC_GETFLAGS + ('v'-'f')<<8
	var value [2]uint32 // declared as a long, filled as an int
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), getVersion, uintptr(unsafe.Pointer(&value)))
	return value[0], errno == 0
}
