# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_gpudibs_global_optspecs
    string join \n dir= simulate= json watch all mine by-user h/help V/version
end

function __fish_gpudibs_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_gpudibs_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_gpudibs_using_subcommand
    set -l cmd (__fish_gpudibs_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c gpudibs -n "__fish_gpudibs_needs_command" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l json -d 'Print the status as JSON'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l watch -d 'Keep the status up to date until Ctrl-C'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l all -d 'Give every lease a row, and show notes in full'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l mine -d 'Show only your leases and their GPUs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -l by-user -d 'Show each user\'s GPUs, waiting requests and recent GPU-hours'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -s V -l version -d 'Print version'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "run" -d 'Run a command on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "shell" -d 'Start a shell that ends with its lease'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "submit" -d 'Queue a job that outlives the terminal'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "jobs" -d 'Show your jobs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "logs" -d 'Print a job\'s output'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "wait" -d 'Wait until jobs are over'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "cancel" -d 'End jobs or leases for good'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "retry" -d 'Run again what did not succeed'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "clean" -d 'Remove jobs that are over, with their logs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "acquire" -d 'Hold GPUs for a shell or for a time'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "release" -d 'End leases, or give back some of their GPUs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "update" -d 'Change the priority, time or note of leases or jobs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "evict" -d 'Ask leases to stop'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "suspend" -d 'Park leases until they are resumed'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "resume" -d 'Put suspended leases back in the queue'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "status" -d 'Show who has what (the default)'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "devices" -d 'Show the GPUs and their links'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "drain" -d 'Grant nothing new on some devices'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "undrain" -d 'Put drained devices back in use'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "history" -d 'Show past grants, ends and drains'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "metrics" -d 'Print the status in Prometheus\'s text format'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "doctor" -d 'Check the driver and the pool'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "completions" -d 'Print a shell\'s completions'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "docker" -d 'Run Docker containers on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "podman" -d 'Run Podman containers on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "spark" -d 'Serve and check Spark\'s Workers'
complete -c gpudibs -n "__fish_gpudibs_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l survivors -d 'What becomes of processes that outlive the command' -r -f -a "keep\t''
kill\t''"
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l bind-cpus -d 'Run on the CPUs nearest to the GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l survivors -d 'What becomes of processes that outlive the command' -r -f -a "keep\t''
kill\t''"
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l time-limit -l for -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -l bind-cpus -d 'Run on the CPUs nearest to the GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand shell" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l array -d 'One task for each number, as in 1-30, 0-15:4, or 1-30%4 for four at a time' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l lines -d 'One task for each shell command in the file, or - for standard input' -r -F
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l max-running -d 'Run at most this many tasks at a time' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l after -d 'Start once that job has succeeded, and never if it does not' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l after-any -d 'Start once that job is over, however it ends' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l begin -d 'Start no sooner, as in 22:00, tomorrow 8am or 2h' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l retries -d 'Run a task that fails up to this many more times' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -s o -l output -d 'Append the output to this file; {job} and {task} are replaced' -r -F
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l on-end -d 'A shell command to run when the whole job is over' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l survivors -d 'What becomes of processes that outlive the command' -r -f -a "keep\t''
kill\t''"
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l name -d 'A name that serves in place of the job\'s id' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l bind-cpus -d 'Run on the CPUs nearest to the GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand submit" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand jobs" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand jobs" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand jobs" -l failed -d 'Only what did not succeed, which `retry --failed` would run'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand jobs" -l json -d 'Print a list, with a record for each job or task'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand jobs" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand logs" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand logs" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand logs" -s f -l follow -d 'Go on printing until the job is over'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand logs" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand wait" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand wait" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand wait" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand wait" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand cancel" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand cancel" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand cancel" -l all -d 'All your jobs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand cancel" -l waiting -d 'Only what has not started'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand cancel" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand retry" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand retry" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand retry" -l failed -d 'All your jobs that failed, or were cancelled, skipped or lost'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand retry" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand clean" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand clean" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand clean" -l older-than -d 'Only jobs that ended at least this long ago' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand clean" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l owner -d 'Hold until this process ends' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l for -d 'Hold for this long from the grant' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l format -d 'How to print the lease\'s variables' -r -f -a "sh\t''
env\t''
json\t''"
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand acquire" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -l devices -d 'Give back only these GPUs: indices as nvidia-smi prints them, or UUIDs' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -l format -d 'Print commands that hide the released GPUs from this shell' -r -f -a "sh\t''"
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -l force -d 'Free the GPUs even if processes still run on them'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand release" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l priority -d 'Its standing in the queue; higher goes first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l time-limit -d 'Its whole held time, or with + that much more, or `none`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l for -d 'The same for the term of an `acquire --for` or a `shell`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -l note -d 'A remark to show in status; an empty one clears it' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand update" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand evict" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand evict" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand evict" -l kill -d 'Wait for the end. A holder that gpudibs did not start gets TERM, and KILL after its grace'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand evict" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand suspend" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand suspend" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand suspend" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand resume" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand resume" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand resume" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l json -d 'Print the status as JSON'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l watch -d 'Keep the status up to date until Ctrl-C'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l all -d 'Give every lease a row, and show notes in full'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l mine -d 'Show only your leases and their GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -l by-user -d 'Show each user\'s GPUs, waiting requests and recent GPU-hours'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand devices" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand devices" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand devices" -l json -d 'Print a machine file, for --simulate'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand devices" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand drain" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand drain" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand drain" -l reason -d 'Why, for status and for waiters' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand drain" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand undrain" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand undrain" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand undrain" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -l since -d 'Only from then on, such as 12h, 7d, yesterday or 2026-03-07' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -l summary -d 'Add up GPU-hours by user and by queue'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -l json -d 'Print JSON: one line for each event'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand history" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand metrics" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand metrics" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand metrics" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -l json -d 'Print the findings as JSON'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -l cuda -d 'Also time NVML, and lease each free GPU to check that CUDA sees just that'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -l cuda-probe -d 'Print what CUDA sees'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand completions" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand completions" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand completions" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and not __fish_seen_subcommand_from run help" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and not __fish_seen_subcommand_from run help" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and not __fish_seen_subcommand_from run help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and not __fish_seen_subcommand_from run help" -f -a "run" -d 'Run a container on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and not __fish_seen_subcommand_from run help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from help" -f -a "run" -d 'Run a container on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand docker; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and not __fish_seen_subcommand_from run help" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and not __fish_seen_subcommand_from run help" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and not __fish_seen_subcommand_from run help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and not __fish_seen_subcommand_from run help" -f -a "run" -d 'Run a container on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and not __fish_seen_subcommand_from run help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from help" -f -a "run" -d 'Run a container on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand podman; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -f -a "discover" -d 'Lease GPUs for the JVM that runs this as its discovery script'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -f -a "check" -d 'Compare the Master\'s Workers with this host\'s leases'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and not __fish_seen_subcommand_from discover check help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -s g -l gpus -d 'How many GPUs, or `all` [default: 1]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l devices -d 'Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l gpu-mem -d 'A share of each device in place of the whole, as in 20G or 25%' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l min-gpu-mem -d 'Only GPUs that are sold with at least this much memory' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l model -d 'Only GPUs whose name contains this, in any case' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l mig -d 'MIG instances of this profile in place of GPUs, as in 1g.10gb' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l prefer -d 'Try these devices first' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l within -d 'Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l time-limit -d 'Stop it after this much held time, over all attempts' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l priority -d 'Higher goes first, and may evict lower [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l idle-timeout -d 'Stop it once its GPUs have been idle this long and somebody waits for them, or `off`' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l grace -d 'How long it has to stop when asked [default: 30s]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l queue -d 'The queue in config.toml whose quota it uses [default: default]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l name -d 'A name, unique for this user, to use in place of its id and to restart it by' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l note -d 'A remark to show in status' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l restart-window -d 'Keep a named lease this long after its last process [default: 0]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l user -d 'Whom to show and charge; only for root and delegates' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l ports -d 'How many free TCP ports to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l cpus -d 'CPUs to book, as in 4 or 0.5' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l host-mem -d 'Host memory to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l disk -d 'Disk space to book' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l resource -d 'Addresses of a resource in config.toml, as in fpga=2' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l gang -d 'Book places for a group of members, as in worker:members=4,gpus=1' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l group -d 'Take a place in this group of the app\'s gang' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l app -d 'The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l claim-within -d 'Free a gang\'s unclaimed places after this long [default: 15m]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l timeout -d 'Give up after waiting this long' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l nvlink -d 'Every pair of the GPUs must be joined by NVLink'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l ignore-unmanaged -d 'Accept a GPU that is in use without a lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l export-uuids -d 'Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l preemptible -d 'It may be evicted for other requests'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l requeue -d 'It runs again after an eviction or a resume'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -l no-wait -d 'Give up at once if the GPUs are busy'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -s q -l quiet -d 'Print nothing on stderr but errors'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from discover" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from check" -l host -d 'Take this host\'s Workers to be those with this host name [default: find them]' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from check" -l grace -d 'How long a new lease may be without its Worker' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from check" -l dir -d 'The pool\'s state directory (or GPUDIBS_DIR)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from check" -l simulate -d 'Use a built-in machine or a machine file in place of NVML (or GPUDIBS_SIMULATE)' -r
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from help" -f -a "discover" -d 'Lease GPUs for the JVM that runs this as its discovery script'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from help" -f -a "check" -d 'Compare the Master\'s Workers with this host\'s leases'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand spark; and __fish_seen_subcommand_from help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "run" -d 'Run a command on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "shell" -d 'Start a shell that ends with its lease'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "submit" -d 'Queue a job that outlives the terminal'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "jobs" -d 'Show your jobs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "logs" -d 'Print a job\'s output'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "wait" -d 'Wait until jobs are over'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "cancel" -d 'End jobs or leases for good'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "retry" -d 'Run again what did not succeed'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "clean" -d 'Remove jobs that are over, with their logs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "acquire" -d 'Hold GPUs for a shell or for a time'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "release" -d 'End leases, or give back some of their GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "update" -d 'Change the priority, time or note of leases or jobs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "evict" -d 'Ask leases to stop'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "suspend" -d 'Park leases until they are resumed'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "resume" -d 'Put suspended leases back in the queue'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "status" -d 'Show who has what (the default)'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "devices" -d 'Show the GPUs and their links'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "drain" -d 'Grant nothing new on some devices'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "undrain" -d 'Put drained devices back in use'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "history" -d 'Show past grants, ends and drains'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "metrics" -d 'Print the status in Prometheus\'s text format'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "doctor" -d 'Check the driver and the pool'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "completions" -d 'Print a shell\'s completions'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "docker" -d 'Run Docker containers on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "podman" -d 'Run Podman containers on leased GPUs'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "spark" -d 'Serve and check Spark\'s Workers'
complete -c gpudibs -n "__fish_gpudibs_using_subcommand help; and not __fish_seen_subcommand_from run shell submit jobs logs wait cancel retry clean acquire release update evict suspend resume status devices drain undrain history metrics doctor completions docker podman spark help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
