#!/bin/sh
# Makes the recordings that need root, many CPUs or a kernel to play with. It
# runs inside the VM, and TestRecorderInVM judges what it leaves in /out.

# record NAME FLAGS…: records to NAME, keeping stderr and the exit status beside it.
record() {
	name=$1
	shift
	perfrecord -o "$name" "$@" 2>"log/${name##*/}"
	echo $? >"log/${name##*/}.status"
}

# piped NAME FLAGS…: the same through -o -.
piped() {
	name=$1
	shift
	{
		perfrecord -o - "$@" 2>"log/$name"
		echo $? >"log/$name.status"
	} | cat >"$name"
}

# await COMMAND…: waits until it succeeds.
await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }

# background NAME FLAGS…: starts a recording, and sets $recorder once it samples.
background() {
	record "$@" &
	job=$!
	await test -s "$1/kcore_dir/kallsyms"
	recorder=$(pidof perfrecord)
}

stop() {
	kill -INT "$recorder"
	wait "$job"
}

# switch_piece NAME COUNT: asks for a new piece, and waits until COUNT are finished.
switch_piece() {
	kill -USR2 "$recorder"
	await has_pieces "$@"
}
has_pieces() { [ "$(find . -maxdepth 1 -name "$1.2*" | wc -l)" -ge "$2" ]; }

system_wide() {
	mixer -t 1 -d 600000 -p 0 -f 0 &
	before=$!
	await sh -c "grep mix-hash /proc/$before/task/*/comm"
	background system -a -g -F 250 --switch-events
	grep -h Cpus_allowed_list /proc/"$recorder"/task/*/status >log/affinity
	for cpu in 0 1 2 3 4 5 6 7; do taskset -c $cpu cruncher 500; done
	stop
	piped system.pipe -a -g -z -F 250 --duration 1s
	record attached -p "$before" -F 1000 --duration 500ms
	kill "$before"
	record one-cpu -C 3 -F 1000 -- taskset -c 1 sh -c 'cruncher 100; taskset -c 3 cruncher 600'
}

tracepoints() {
	# shellcheck disable=SC2016
	twenty='for i in $(seq 20); do /bin/true; done'
	record tracepoints -e 'sched:sched_process_e*,syscalls:sys_enter_execve' -- sh -c "$twenty"
	piped tracepoints.pipe -z -e sched:sched_process_exec -- sh -c "$twenty"
}

bpf() {
	record bpf -a -F 1000 -- bpfblip 50 3
	piped bpf.pipe -F 1000 -- bpfblip 50 3
	bpfblip 600000 &
	loaded=$!
	await sh -c "ls -l /proc/$loaded/fd | grep bpf-prog"
	record bpf-loaded -p "$loaded" -F 1000 --duration 500ms
	kill "$loaded"
}

overwrite() {
	background flight -a -g -F 1000 -m 8 --overwrite
	taskset -c 2 mixer -t 1 -d 300 -p 0 -f 0
	taskset -c 2 cruncher 1500
	switch_piece flight 1
	taskset -c 2 mixer -t 1 -d 500 -p 0 -f 0
	stop
}

rotation() {
	writes='dd if=/dev/zero of=/dev/null bs=1 count=150000 status=none'
	# shellcheck disable=SC2086
	record by-time -z -e syscalls:sys_enter_write -m 16M --switch-output 300ms -- $writes
	# shellcheck disable=SC2086
	record by-size -e syscalls:sys_enter_write -m 16M --switch-output 4M -- $writes
	background by-signal -a -F 250 --switch-output signal
	mixer -t 1 -d 600000 -p 0 -f 0 &
	sleep 0.5
	switch_piece by-signal 1
	sleep 0.5
	kill $!
	stop
}

module() {
	background module -a -g -F 1000
	insmod /x/brd.ko rd_nr=1 rd_size=32768
	dd if=/dev/zero of=/dev/ram0 bs=4k count=8192 oflag=direct status=none
	stop
}

missing_cpus() {
	echo 0 >/sys/devices/system/cpu/cpu5/online
	echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
	mkdir /sys/fs/cgroup/two
	echo 0-1 >/sys/fs/cgroup/two/cpuset.cpus
	taskset -c 6 cruncher 600000 &
	(
		echo 0 >/sys/fs/cgroup/two/cgroup.procs
		record confined -a -F 250 --duration 500ms
	)
	kill $!
	record offline -C 5 -- true
	echo 1 >/sys/devices/system/cpu/cpu5/online
}

full_disk() {
	mkdir /tmp/small
	mount -t tmpfs -o size=1m tmpfs /tmp/small
	record /tmp/small/full --call-graph dwarf -F 500 -- cruncher 600000
	cp -r /tmp/small/full .
}

limits() {
	echo 'user:x:1000:1000::/tmp:/bin/sh' >>/etc/passwd
	chmod 777 /tmp . log
	as_user() { su user -c "HOME=/tmp PATH=$PATH; $1; sh $0 record $2"; }
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	as_user 'ulimit -l 0' 'user -g -- cruncher 300'
	as_user true 'user-all -a -- true'
	as_user true 'user-other -p 1'
	as_user 'ulimit -l 0' 'user-mlock -m 64M -- true'
	as_user 'ulimit -n 12' 'user-files -e cpu-clock,faults -- true'
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	as_user true 'user-forbidden -- true'
	echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
	echo 500 >/proc/sys/kernel/perf_event_max_sample_rate
	record rate -e cpu-clock:u -F 20000 -- true
}

if [ $# -gt 0 ]; then
	"$@"
	exit
fi
mkdir log
# The first event on a task and the last make the kernel patch its scheduler, which the
# emulator survives only with one CPU. So the VM boots with one, and this event stays open.
perf stat -e task-clock -o /dev/null -- sh -c ': >log/held; exec sleep 100000' &
await test -e log/held
for cpu in 1 2 3 4 5 6 7; do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done
for step in system_wide tracepoints bpf overwrite rotation module missing_cpus full_disk limits; do
	echo "$(cut -d' ' -f1 /proc/uptime) $step"
	$step
done
