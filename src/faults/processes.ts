// Kills one Erlang process of a broker. The names are RabbitMQ's, as they are from 3.13 to 4.3.

import { EnvironmentError } from '../base/errors.js';
import { evaluate } from '../cluster/evaluate.js';
import type { QueueName } from '../rabbitmq/data-files.js';
import type { FaultArgs } from '../scenario/faults.js';
import { type FaultHandlers, onEach } from './handler.js';

type Process = FaultArgs<'killProcess'>['process'];

const REGISTERED: Readonly<Record<Exclude<Process, 'member'>, string>> = {
  wal: 'ra_log_wal',
  segmentWriter: 'ra_log_segment_writer',
  streamCoordinator: 'rabbit_stream_coordinator',
  metadataStore: 'rabbitmq_metadata',
};

const WHY_NONE: Readonly<Partial<Record<Process, string>>> = {
  streamCoordinator: ': it starts with the first stream',
  metadataStore: ': only Khepri is one process',
};

/** A quorum queue's Raft server, a stream's writer or replica, or a classic queue's own process. */
function memberOf({ vhost, name }: QueueName): string {
  const [inVhost, called] = [vhost, name].map((text) => `<<${Buffer.from(text).join(',')}>>`);
  return `case rabbit_amqqueue:lookup({resource, ${inVhost}, queue, ${called}}) of
    {ok, Q} -> case {amqqueue:get_type(Q), amqqueue:get_pid(Q)} of
      {rabbit_quorum_queue, {Server, _}} -> whereis(Server);
      {rabbit_stream_queue, _} ->
        Id = unicode:characters_to_binary(maps:get(name, amqqueue:get_type_state(Q))),
        hd([Child || {Each, Child, _, _} <- supervisor:which_children(osiris_server_sup),
          unicode:characters_to_binary(Each) =:= Id] ++ [none]);
      {_, Home} -> Home end;
    _ -> none end`;
}

/** A monitor says how the process ended, so one that was dead already, or died of something else, does not count. */
function killing(find: string): string {
  return `Pid = ${find},
    case is_pid(Pid) andalso node(Pid) =:= node() andalso is_process_alive(Pid) of
      false -> null;
      true ->
        Watch = monitor(process, Pid), exit(Pid, kill),
        receive {'DOWN', Watch, _, _, killed} -> list_to_binary(pid_to_list(Pid)); {'DOWN', Watch, _, _, _} -> null end end`;
}

export const processFaults: FaultHandlers<'killProcess'> = {
  killProcess: {
    inject: onEach(async (node, { signal }, { args: { process }, queue }) => {
      const [what, find] =
        process === 'member'
          ? [`member of ${queue?.name}`, memberOf(queue as QueueName)]
          : [REGISTERED[process], `whereis(${REGISTERED[process]})`];
      const isUsed = process === 'metadataStore' ? `rabbit_khepri:is_enabled() andalso ${find}` : find;
      const pid = await evaluate<string | null>(node, killing(isUsed), signal, 30);
      if (pid === null) throw new EnvironmentError(`no ${what} runs on ${node.name}${WHY_NONE[process] ?? ''}`);
      return `its ${what}, ${pid}, is dead`;
    }),
  },
};
