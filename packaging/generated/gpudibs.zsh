#compdef gpudibs

autoload -U is-at-least

_gpudibs() {
    typeset -A opt_args
    typeset -a _arguments_options
    local ret=1

    if is-at-least 5.2; then
        _arguments_options=(-s -S -C)
    else
        _arguments_options=(-s -C)
    fi

    local context curcontext="$curcontext" state line
    _arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--json[Print the status as JSON]' \
'--watch[Keep the status up to date until Ctrl-C]' \
'--all[Give every lease a row, and show notes in full]' \
'--mine[Show only your leases and their GPUs]' \
'--by-user[Show each user'\''s GPUs, waiting requests and recent GPU-hours]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'-V[Print version]' \
'--version[Print version]' \
":: :_gpudibs_commands" \
"*::: :->gpudibs" \
&& ret=0
    case $state in
    (gpudibs)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--survivors=[What becomes of processes that outlive the command]:WHAT:(keep kill)' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'--bind-cpus[Run on the CPUs nearest to the GPUs]' \
'--requeue[It runs again after an eviction or a resume]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::command -- The command and its arguments, after --:_cmdambivalent' \
&& ret=0
;;
(shell)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--survivors=[What becomes of processes that outlive the command]:WHAT:(keep kill)' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--for=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--requeue[It runs again after an eviction or a resume]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'--bind-cpus[Run on the CPUs nearest to the GPUs]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(submit)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--array=[One task for each number, as in 1-30, 0-15\:4, or 1-30%4 for four at a time]:TASKS:_default' \
'(--array)--lines=[One task for each shell command in the file, or - for standard input]:FILE:_files' \
'--max-running=[Run at most this many tasks at a time]:N:_default' \
'*--after=[Start once that job has succeeded, and never if it does not]:JOB:_default' \
'*--after-any=[Start once that job is over, however it ends]:JOB:_default' \
'--begin=[Start no sooner, as in 22\:00, tomorrow 8am or 2h]:TIME:_default' \
'--retries=[Run a task that fails up to this many more times]:N:_default' \
'-o+[Append the output to this file; {job} and {task} are replaced]:PATH:_files' \
'--output=[Append the output to this file; {job} and {task} are replaced]:PATH:_files' \
'--on-end=[A shell command to run when the whole job is over]:COMMAND:_default' \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--survivors=[What becomes of processes that outlive the command]:WHAT:(keep kill)' \
'--name=[A name that serves in place of the job'\''s id]:TEXT:_default' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--bind-cpus[Run on the CPUs nearest to the GPUs]' \
'--requeue[It runs again after an eviction or a resume]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::command -- The command and its arguments, after --:_cmdambivalent' \
&& ret=0
;;
(jobs)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--failed[Only what did not succeed, which \`retry --failed\` would run]' \
'--json[Print a list, with a record for each job or task]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::job -- Ids or names, such as 7, 7.3 or sweep. An array that is named shows each task:_default' \
&& ret=0
;;
(logs)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-f[Go on printing until the job is over]' \
'--follow[Go on printing until the job is over]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
':job -- An id or a name, such as 7, 7.3 or sweep:_default' \
&& ret=0
;;
(wait)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::job -- Ids or names \[default\: all your jobs\]:_default' \
&& ret=0
;;
(cancel)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--all[All your jobs]' \
'--waiting[Only what has not started]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::job -- Jobs'\'' ids or names, or leases'\'' ids, names or apps:_default' \
&& ret=0
;;
(retry)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--failed[All your jobs that failed, or were cancelled, skipped or lost]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::job -- Ids or names. Of an array, only the tasks that did not succeed run again:_default' \
&& ret=0
;;
(clean)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--older-than=[Only jobs that ended at least this long ago]:DURATION:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::job -- Ids or names \[default\: all your jobs\]:_default' \
&& ret=0
;;
(acquire)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--owner=[Hold until this process ends]:PID:_default' \
'--for=[Hold for this long from the grant]:DURATION:_default' \
'--format=[How to print the lease'\''s variables]:FORMAT:(sh env json)' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--requeue[It runs again after an eviction or a resume]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(release)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'(--force)*--devices=[Give back only these GPUs\: indices as nvidia-smi prints them, or UUIDs]:LIST:_default' \
'--format=[Print commands that hide the released GPUs from this shell]:FORMAT:(sh)' \
'--force[Free the GPUs even if processes still run on them]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::lease -- The leases'\'' ids, names or apps \[default\: GPUDIBS_LEASE\]:_default' \
&& ret=0
;;
(update)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--priority=[Its standing in the queue; higher goes first]:N:_default' \
'--time-limit=[Its whole held time, or with + that much more, or \`none\`]:[+]DURATION:_default' \
'--for=[The same for the term of an \`acquire --for\` or a \`shell\`]:[+]DURATION:_default' \
'--note=[A remark to show in status; an empty one clears it]:TEXT:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::lease -- Jobs'\'' ids or names, or leases'\'' ids, names or apps \[default\: GPUDIBS_LEASE\]:_default' \
&& ret=0
;;
(evict)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--kill[Wait for the end. A holder that gpudibs did not start gets TERM, and KILL after its grace]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::lease -- The leases'\'' ids, names or apps:_default' \
&& ret=0
;;
(suspend)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::lease -- The leases'\'' ids, names or apps:_default' \
&& ret=0
;;
(resume)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::lease -- The leases'\'' ids, names or apps:_default' \
&& ret=0
;;
(status)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--json[Print the status as JSON]' \
'--watch[Keep the status up to date until Ctrl-C]' \
'--all[Give every lease a row, and show notes in full]' \
'--mine[Show only your leases and their GPUs]' \
'--by-user[Show each user'\''s GPUs, waiting requests and recent GPU-hours]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(devices)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--json[Print a machine file, for --simulate]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(drain)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--reason=[Why, for status and for waiters]:TEXT:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::device -- Indices as nvidia-smi prints them, such as 0,2-3, or UUIDs or their prefixes:_default' \
&& ret=0
;;
(undrain)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::device -- Indices as nvidia-smi prints them, such as 0,2-3, or UUIDs or their prefixes:_default' \
&& ret=0
;;
(history)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--since=[Only from then on, such as 12h, 7d, yesterday or 2026-03-07]:WHEN:_default' \
'--summary[Add up GPU-hours by user and by queue]' \
'--json[Print JSON\: one line for each event]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(metrics)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(doctor)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--json[Print the findings as JSON]' \
'--cuda[Also time NVML, and lease each free GPU to check that CUDA sees just that]' \
'--cuda-probe[Print what CUDA sees]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(completions)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
':shell -- The shell:(bash zsh fish)' \
&& ret=0
;;
(docker)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
":: :_gpudibs__subcmd__docker_commands" \
"*::: :->docker" \
&& ret=0

    case $state in
    (docker)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-docker-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--requeue[It runs again after an eviction or a resume]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::arguments -- What the engine'\''s own run takes\: options, an image and a command, after --:_default' \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
":: :_gpudibs__subcmd__docker__subcmd__help_commands" \
"*::: :->help" \
&& ret=0

    case $state in
    (help)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-docker-help-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
        esac
    ;;
esac
;;
        esac
    ;;
esac
;;
(podman)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
":: :_gpudibs__subcmd__podman_commands" \
"*::: :->podman" \
&& ret=0

    case $state in
    (podman)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-podman-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--requeue[It runs again after an eviction or a resume]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
'*::arguments -- What the engine'\''s own run takes\: options, an image and a command, after --:_default' \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
":: :_gpudibs__subcmd__podman__subcmd__help_commands" \
"*::: :->help" \
&& ret=0

    case $state in
    (help)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-podman-help-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
        esac
    ;;
esac
;;
        esac
    ;;
esac
;;
(spark)
_arguments "${_arguments_options[@]}" : \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
":: :_gpudibs__subcmd__spark_commands" \
"*::: :->spark" \
&& ret=0

    case $state in
    (spark)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-spark-command-$line[1]:"
        case $line[1] in
            (discover)
_arguments "${_arguments_options[@]}" : \
'-g+[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--gpus=[How many GPUs, or \`all\` \[default\: 1\]]:N:_default' \
'--devices=[Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them]:LIST:_default' \
'--gpu-mem=[A share of each device in place of the whole, as in 20G or 25%]:SIZE:_default' \
'--min-gpu-mem=[Only GPUs that are sold with at least this much memory]:SIZE:_default' \
'--model=[Only GPUs whose name contains this, in any case]:TEXT:_default' \
'--mig=[MIG instances of this profile in place of GPUs, as in 1g.10gb]:PROFILE:_default' \
'--prefer=[Try these devices first]:LIST:_default' \
'--within=[Draw on the GPUs of the lease with this id or name, or \`none\` \[default\: the lease that the caller runs under\]]:LEASE:_default' \
'--time-limit=[Stop it after this much held time, over all attempts]:DURATION:_default' \
'--priority=[Higher goes first, and may evict lower \[default\: 0\]]:N:_default' \
'--idle-timeout=[Stop it once its GPUs have been idle this long and somebody waits for them, or \`off\`]:DURATION:_default' \
'--grace=[How long it has to stop when asked \[default\: 30s\]]:DURATION:_default' \
'--queue=[The queue in config.toml whose quota it uses \[default\: default\]]:TEXT:_default' \
'--name=[A name, unique for this user, to use in place of its id and to restart it by]:TEXT:_default' \
'--note=[A remark to show in status]:TEXT:_default' \
'--restart-window=[Keep a named lease this long after its last process \[default\: 0\]]:DURATION:_default' \
'--user=[Whom to show and charge; only for root and delegates]:TEXT:_default' \
'--ports=[How many free TCP ports to book]:N:_default' \
'--cpus=[CPUs to book, as in 4 or 0.5]:N:_default' \
'--host-mem=[Host memory to book]:SIZE:_default' \
'--disk=[Disk space to book]:SIZE:_default' \
'*--resource=[Addresses of a resource in config.toml, as in fpga=2]:NAME=N:_default' \
'*--gang=[Book places for a group of members, as in worker\:members=4,gpus=1]:GROUP:_default' \
'--group=[Take a place in this group of the app'\''s gang]:TEXT:_default' \
'--app=[The application that it is part of \[default\: GPUDIBS_APP, else SPARK_APPLICATION_ID\]]:TEXT:_default' \
'--claim-within=[Free a gang'\''s unclaimed places after this long \[default\: 15m\]]:DURATION:_default' \
'--timeout=[Give up after waiting this long]:DURATION:_default' \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'--nvlink[Every pair of the GPUs must be joined by NVLink]' \
'--ignore-unmanaged[Accept a GPU that is in use without a lease]' \
'--export-uuids[Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices]' \
'--preemptible[It may be evicted for other requests]' \
'--requeue[It runs again after an eviction or a resume]' \
'(--timeout)--no-wait[Give up at once if the GPUs are busy]' \
'-q[Print nothing on stderr but errors]' \
'--quiet[Print nothing on stderr but errors]' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
&& ret=0
;;
(check)
_arguments "${_arguments_options[@]}" : \
'*--host=[Take this host'\''s Workers to be those with this host name \[default\: find them\]]:HOST:_default' \
'--grace=[How long a new lease may be without its Worker]:DURATION:_default' \
'--dir=[The pool'\''s state directory (or GPUDIBS_DIR)]:DIR:_default' \
'--simulate=[Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)]:MACHINE:_default' \
'-h[Print help (see more with '\''--help'\'')]' \
'--help[Print help (see more with '\''--help'\'')]' \
':file -- The Master'\''s /json/ page, or - for standard input:_files' \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
":: :_gpudibs__subcmd__spark__subcmd__help_commands" \
"*::: :->help" \
&& ret=0

    case $state in
    (help)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-spark-help-command-$line[1]:"
        case $line[1] in
            (discover)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(check)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
        esac
    ;;
esac
;;
        esac
    ;;
esac
;;
(help)
_arguments "${_arguments_options[@]}" : \
":: :_gpudibs__subcmd__help_commands" \
"*::: :->help" \
&& ret=0

    case $state in
    (help)
        words=($line[1] "${words[@]}")
        (( CURRENT += 1 ))
        curcontext="${curcontext%:*:*}:gpudibs-help-command-$line[1]:"
        case $line[1] in
            (run)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(shell)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(submit)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(jobs)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(logs)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(wait)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(cancel)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(retry)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(clean)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(acquire)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(release)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(update)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(evict)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(suspend)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(resume)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(status)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(devices)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(drain)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(undrain)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(history)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(metrics)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(doctor)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(completions)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(docker)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(podman)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(spark)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
(help)
_arguments "${_arguments_options[@]}" : \
&& ret=0
;;
        esac
    ;;
esac
;;
        esac
    ;;
esac
}

(( $+functions[_gpudibs_commands] )) ||
_gpudibs_commands() {
    local commands; commands=(
'run:Run a command on leased GPUs' \
'shell:Start a shell that ends with its lease' \
'submit:Queue a job that outlives the terminal' \
'jobs:Show your jobs' \
'logs:Print a job'\''s output' \
'wait:Wait until jobs are over' \
'cancel:End jobs or leases for good' \
'retry:Run again what did not succeed' \
'clean:Remove jobs that are over, with their logs' \
'acquire:Hold GPUs for a shell or for a time' \
'release:End leases, or give back some of their GPUs' \
'update:Change the priority, time or note of leases or jobs' \
'evict:Ask leases to stop' \
'suspend:Park leases until they are resumed' \
'resume:Put suspended leases back in the queue' \
'status:Show who has what (the default)' \
'devices:Show the GPUs and their links' \
'drain:Grant nothing new on some devices' \
'undrain:Put drained devices back in use' \
'history:Show past grants, ends and drains' \
'metrics:Print the status in Prometheus'\''s text format' \
'doctor:Check the driver and the pool' \
'completions:Print a shell'\''s completions' \
'docker:Run Docker containers on leased GPUs' \
'podman:Run Podman containers on leased GPUs' \
'spark:Serve and check Spark'\''s Workers' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__acquire_commands] )) ||
_gpudibs__subcmd__acquire_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs acquire commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__cancel_commands] )) ||
_gpudibs__subcmd__cancel_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs cancel commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__clean_commands] )) ||
_gpudibs__subcmd__clean_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs clean commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__completions_commands] )) ||
_gpudibs__subcmd__completions_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs completions commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__devices_commands] )) ||
_gpudibs__subcmd__devices_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs devices commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__docker_commands] )) ||
_gpudibs__subcmd__docker_commands() {
    local commands; commands=(
'run:Run a container on leased GPUs' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs docker commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__docker__subcmd__help_commands] )) ||
_gpudibs__subcmd__docker__subcmd__help_commands() {
    local commands; commands=(
'run:Run a container on leased GPUs' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs docker help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__docker__subcmd__help__subcmd__help_commands] )) ||
_gpudibs__subcmd__docker__subcmd__help__subcmd__help_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs docker help help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__docker__subcmd__help__subcmd__run_commands] )) ||
_gpudibs__subcmd__docker__subcmd__help__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs docker help run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__docker__subcmd__run_commands] )) ||
_gpudibs__subcmd__docker__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs docker run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__doctor_commands] )) ||
_gpudibs__subcmd__doctor_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs doctor commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__drain_commands] )) ||
_gpudibs__subcmd__drain_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs drain commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__evict_commands] )) ||
_gpudibs__subcmd__evict_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs evict commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help_commands] )) ||
_gpudibs__subcmd__help_commands() {
    local commands; commands=(
'run:Run a command on leased GPUs' \
'shell:Start a shell that ends with its lease' \
'submit:Queue a job that outlives the terminal' \
'jobs:Show your jobs' \
'logs:Print a job'\''s output' \
'wait:Wait until jobs are over' \
'cancel:End jobs or leases for good' \
'retry:Run again what did not succeed' \
'clean:Remove jobs that are over, with their logs' \
'acquire:Hold GPUs for a shell or for a time' \
'release:End leases, or give back some of their GPUs' \
'update:Change the priority, time or note of leases or jobs' \
'evict:Ask leases to stop' \
'suspend:Park leases until they are resumed' \
'resume:Put suspended leases back in the queue' \
'status:Show who has what (the default)' \
'devices:Show the GPUs and their links' \
'drain:Grant nothing new on some devices' \
'undrain:Put drained devices back in use' \
'history:Show past grants, ends and drains' \
'metrics:Print the status in Prometheus'\''s text format' \
'doctor:Check the driver and the pool' \
'completions:Print a shell'\''s completions' \
'docker:Run Docker containers on leased GPUs' \
'podman:Run Podman containers on leased GPUs' \
'spark:Serve and check Spark'\''s Workers' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__acquire_commands] )) ||
_gpudibs__subcmd__help__subcmd__acquire_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help acquire commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__cancel_commands] )) ||
_gpudibs__subcmd__help__subcmd__cancel_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help cancel commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__clean_commands] )) ||
_gpudibs__subcmd__help__subcmd__clean_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help clean commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__completions_commands] )) ||
_gpudibs__subcmd__help__subcmd__completions_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help completions commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__devices_commands] )) ||
_gpudibs__subcmd__help__subcmd__devices_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help devices commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__docker_commands] )) ||
_gpudibs__subcmd__help__subcmd__docker_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help docker commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__doctor_commands] )) ||
_gpudibs__subcmd__help__subcmd__doctor_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help doctor commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__drain_commands] )) ||
_gpudibs__subcmd__help__subcmd__drain_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help drain commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__evict_commands] )) ||
_gpudibs__subcmd__help__subcmd__evict_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help evict commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__help_commands] )) ||
_gpudibs__subcmd__help__subcmd__help_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__history_commands] )) ||
_gpudibs__subcmd__help__subcmd__history_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help history commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__jobs_commands] )) ||
_gpudibs__subcmd__help__subcmd__jobs_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help jobs commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__logs_commands] )) ||
_gpudibs__subcmd__help__subcmd__logs_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help logs commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__metrics_commands] )) ||
_gpudibs__subcmd__help__subcmd__metrics_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help metrics commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__podman_commands] )) ||
_gpudibs__subcmd__help__subcmd__podman_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help podman commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__release_commands] )) ||
_gpudibs__subcmd__help__subcmd__release_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help release commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__resume_commands] )) ||
_gpudibs__subcmd__help__subcmd__resume_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help resume commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__retry_commands] )) ||
_gpudibs__subcmd__help__subcmd__retry_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help retry commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__run_commands] )) ||
_gpudibs__subcmd__help__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__shell_commands] )) ||
_gpudibs__subcmd__help__subcmd__shell_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help shell commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__spark_commands] )) ||
_gpudibs__subcmd__help__subcmd__spark_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help spark commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__status_commands] )) ||
_gpudibs__subcmd__help__subcmd__status_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help status commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__submit_commands] )) ||
_gpudibs__subcmd__help__subcmd__submit_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help submit commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__suspend_commands] )) ||
_gpudibs__subcmd__help__subcmd__suspend_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help suspend commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__undrain_commands] )) ||
_gpudibs__subcmd__help__subcmd__undrain_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help undrain commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__update_commands] )) ||
_gpudibs__subcmd__help__subcmd__update_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help update commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__help__subcmd__wait_commands] )) ||
_gpudibs__subcmd__help__subcmd__wait_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs help wait commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__history_commands] )) ||
_gpudibs__subcmd__history_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs history commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__jobs_commands] )) ||
_gpudibs__subcmd__jobs_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs jobs commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__logs_commands] )) ||
_gpudibs__subcmd__logs_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs logs commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__metrics_commands] )) ||
_gpudibs__subcmd__metrics_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs metrics commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__podman_commands] )) ||
_gpudibs__subcmd__podman_commands() {
    local commands; commands=(
'run:Run a container on leased GPUs' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs podman commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__podman__subcmd__help_commands] )) ||
_gpudibs__subcmd__podman__subcmd__help_commands() {
    local commands; commands=(
'run:Run a container on leased GPUs' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs podman help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__podman__subcmd__help__subcmd__help_commands] )) ||
_gpudibs__subcmd__podman__subcmd__help__subcmd__help_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs podman help help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__podman__subcmd__help__subcmd__run_commands] )) ||
_gpudibs__subcmd__podman__subcmd__help__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs podman help run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__podman__subcmd__run_commands] )) ||
_gpudibs__subcmd__podman__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs podman run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__release_commands] )) ||
_gpudibs__subcmd__release_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs release commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__resume_commands] )) ||
_gpudibs__subcmd__resume_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs resume commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__retry_commands] )) ||
_gpudibs__subcmd__retry_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs retry commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__run_commands] )) ||
_gpudibs__subcmd__run_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs run commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__shell_commands] )) ||
_gpudibs__subcmd__shell_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs shell commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark_commands] )) ||
_gpudibs__subcmd__spark_commands() {
    local commands; commands=(
'discover:Lease GPUs for the JVM that runs this as its discovery script' \
'check:Compare the Master'\''s Workers with this host'\''s leases' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs spark commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__check_commands] )) ||
_gpudibs__subcmd__spark__subcmd__check_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs spark check commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__discover_commands] )) ||
_gpudibs__subcmd__spark__subcmd__discover_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs spark discover commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__help_commands] )) ||
_gpudibs__subcmd__spark__subcmd__help_commands() {
    local commands; commands=(
'discover:Lease GPUs for the JVM that runs this as its discovery script' \
'check:Compare the Master'\''s Workers with this host'\''s leases' \
'help:Print this message or the help of the given subcommand(s)' \
    )
    _describe -t commands 'gpudibs spark help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__help__subcmd__check_commands] )) ||
_gpudibs__subcmd__spark__subcmd__help__subcmd__check_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs spark help check commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__help__subcmd__discover_commands] )) ||
_gpudibs__subcmd__spark__subcmd__help__subcmd__discover_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs spark help discover commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__spark__subcmd__help__subcmd__help_commands] )) ||
_gpudibs__subcmd__spark__subcmd__help__subcmd__help_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs spark help help commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__status_commands] )) ||
_gpudibs__subcmd__status_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs status commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__submit_commands] )) ||
_gpudibs__subcmd__submit_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs submit commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__suspend_commands] )) ||
_gpudibs__subcmd__suspend_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs suspend commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__undrain_commands] )) ||
_gpudibs__subcmd__undrain_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs undrain commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__update_commands] )) ||
_gpudibs__subcmd__update_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs update commands' commands "$@"
}
(( $+functions[_gpudibs__subcmd__wait_commands] )) ||
_gpudibs__subcmd__wait_commands() {
    local commands; commands=()
    _describe -t commands 'gpudibs wait commands' commands "$@"
}

if [ "$funcstack[1]" = "_gpudibs" ]; then
    _gpudibs "$@"
else
    compdef _gpudibs gpudibs
fi
