// What a node is asked. Except in `probeHealth`, each question is answered from the node's own memory, so that a dead or
// silent peer cannot delay it. The functions are RabbitMQ's internals, as they are from 3.13 to 4.3.
import { EnvironmentError } from '../base/errors.js';
import type { Counters } from '../history/events.js';
import type { ReadingOf, Routing } from '../history/readings.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { DATA_FOLDER } from '../runtime/runtime.js';
import { evaluate } from './evaluate.js';
import type { Node } from './node.js';
import { execProbe } from './pausing.js';

export const HOST = 'Host = fun(Node) -> lists:last(binary:split(atom_to_binary(Node), <<"@">>)) end';

/**
 * A node whose application is stopped would list no queues, as if they were gone. Under Mnesia a durable queue whose
 * node is down is in the durable table alone.
 */
export const QUEUES = `true = rabbit:is_running(), Queues = maps:to_list(maps:from_list(
  [{amqqueue:get_name(Each), Each} || Each <- rabbit_db_queue:get_all_durable() ++ rabbit_db_queue:get_all()])),
  [case Key of {resource, _, queue, _} -> ok; _ -> Changed("the names of queues") end || {Key, _} <- Queues]`;

export interface Health {
  readonly rabbitmq: string;
  readonly erlang: string;
  readonly metadataStore: 'khepri' | 'mnesia';
  /** The host names of the cluster's members that this node finds running, itself included. */
  readonly sees: readonly string[];
  /** Only Mnesia has partitions that outlast the cut. */
  readonly partitionedFrom: readonly string[];
  /**
   * Those of `sees` that Raft's failure detector did not find alive at its last poll (node_states in aten_detector).
   * Null if it could not be read.
   */
  readonly suspects: readonly string[] | null;
}

export function probeHealth(node: Node, signal?: AbortSignal): Promise<Health> {
  const expression = `${HOST}, true = rabbit:is_running(),
    Store = case rabbit_khepri:is_enabled() of true -> khepri; _ -> mnesia end,
    Running = rabbit_nodes:list_running(),
    Suspects = case Try(fun() -> sys:get_state(aten_detector) end) of
      {state, _, _, Threshold, #{} = Odds, _} -> [Host(Peer) || Peer <- Running -- [node()], maps:get(Peer, Odds, 1) >= Threshold];
      {failed, _, _} -> null;
      _ -> Changed("the state of aten_detector") end,
    #{rabbitmq => list_to_binary(rabbit_misc:version()),
      erlang => list_to_binary(rabbit_misc:otp_release()),
      metadataStore => Store,
      partitionedFrom => case Store of mnesia -> lists:map(Host, rabbit_node_monitor:partitions()); khepri -> [] end,
      suspects => Suspects,
      sees => lists:map(Host, Running)}`;
  // list_running waits 10 s for a silent peer.
  return evaluate(node, expression, signal, 20);
}

/**
 * Whether a booting node is past the first phase of its boot, or cannot get past it alone: with a transaction in its log
 * whose outcome it never wrote down, Mnesia does not start until a peer tells it (wait_for_decision in mnesia_recover).
 * Under Khepri that phase waits for a majority. Its store starts once the feature flags are loaded and can be asked.
 */
export function isReadyForPeers(node: Node, signal?: AbortSignal): Promise<boolean> {
  const expression = `
    is_pid(whereis(rabbit_sup)) orelse
      (is_pid(whereis(rabbitmq_metadata)) andalso rabbit_khepri:is_enabled()) orelse
      case Try(fun() -> process_info(whereis(mnesia_tm), current_stacktrace) end) of
        {current_stacktrace, Calls} -> lists:keymember(wait_for_decision, 2, Calls);
        _ -> false
      end`;
  return evaluate(node, expression, signal);
}

/** The feature flags that are off, and whether a fresh node would have turned each on. */
export function disabledFeatureFlags(node: Node, signal?: AbortSignal): Promise<{ name: string; isStable: boolean }[]> {
  const expression = `[#{name => Name, isStable => rabbit_feature_flags:get_stability(Name) =:= stable}
    || Name <- maps:keys(rabbit_feature_flags:list(disabled))]`;
  return evaluate(node, expression, signal, 60);
}

export interface RaftView {
  readonly role: string;
  readonly isVoter: boolean;
  readonly term: number;
  readonly committed: number;
  readonly applied: number;
  readonly written: number;
}

export interface QueueView {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  /** Host names. `home` is a classic queue's node or a stream's leader; for a quorum queue it can be stale. */
  readonly home: string | null;
  readonly members: readonly string[];
  /** The stream's writer runs on this node. After a boot, `home` names the node for a while before that is so. */
  readonly isWriter: boolean;
  /** This node's own member of a quorum queue. */
  readonly raft: RaftView | null;
  readonly policy: Readonly<Record<string, unknown>>;
}

export function queueViews(node: Node, signal?: AbortSignal): Promise<QueueView[]> {
  const expression = `${HOST}, ${QUEUES},
    Raft = fun(Server) ->
      case Try(fun() -> ra:key_metrics({Server, node()}) end) of
        #{state := Role, term := Term, commit_index := Committed, last_applied := Applied} = Metrics when Role =/= noproc ->
          #{role => Role, term => Term, committed => Committed, applied => Applied, written => maps:get(last_written_index, Metrics, 0),
            isVoter => maps:get(membership, Metrics, voter) =:= voter};
        #{state := _} -> null;
        {failed, _, _} -> null;
        _ -> Changed("the answer of ra:key_metrics/1")
      end end,
    [begin
       {Home, Member} = case amqqueue:get_pid(Q) of
         {Server, Leader} -> {Host(Leader), Raft(Server)};
         Pid when is_pid(Pid) -> {Host(node(Pid)), null};
         _ -> {null, null} end,
       Type = case amqqueue:get_type(Q) of rabbit_quorum_queue -> quorum; rabbit_stream_queue -> stream; _ -> classic end,
       #{vhost => VHost, name => Name, home => Home, raft => Member, type => Type,
         isWriter => Type =:= stream andalso Try(fun() -> is_process_alive(amqqueue:get_pid(Q)) end) =:= true,
         members => case amqqueue:get_type_state(Q) of
           #{nodes := Nodes} when is_map(Nodes) -> lists:sort(lists:map(Host, maps:keys(Nodes)));
           #{nodes := Nodes} -> lists:sort(lists:map(Host, Nodes));
           _ when Type =:= classic -> [Home];
           _ -> Changed("the answer of amqqueue:get_type_state/1") end,
         policy => case rabbit_policy:effective_definition(Q) of
           Policy when is_list(Policy) -> maps:from_list(Policy); Policy when is_map(Policy) -> Policy; _ -> #{} end}
     end || {{resource, VHost, queue, Name}, Q} <- Queues]`;
  return evaluate(node, expression, signal);
}

export interface Depth {
  readonly vhost: string;
  readonly name: string;
  readonly term: number;
  /** Ready, unacked, and dead letters not yet handed over. Null while a leader has entries left to apply. */
  readonly messages: number | null;
  /** Of those, the dead letters that it keeps until another queue confirms them. */
  readonly deadLetters: number;
}

/** The live counts of the queues that this node leads or is home to. The management API's are up to 5 s old. */
export function depths(node: Node, signal?: AbortSignal): Promise<Depth[]> {
  const expression = `${QUEUES},
    Count = fun
      (rabbit_quorum_queue, Q) ->
        Member = {element(1, amqqueue:get_pid(Q)), node()},
        #{state := leader} = ra:key_metrics(Member),
        {ok, Overview, _} = ra:member_overview(Member, 2000),
        case Overview of
          #{current_term := Term, last_applied := Applied, log := #{last_index := Last}, machine := #{num_messages := Messages} = Machine} ->
            {counted, Term, case Applied >= Last of true -> Messages; false -> null end,
              maps:get(num_discarded, Machine, 0) + maps:get(num_discard_checked_out, Machine, 0)};
          _ -> Changed("the answer of ra:member_overview/2") end;
      (rabbit_classic_queue, Q) ->
        true = node(amqqueue:get_pid(Q)) =:= node() andalso is_process_alive(amqqueue:get_pid(Q)),
        [{messages, Messages}] = rabbit_amqqueue:info(Q, [messages]),
        true = is_integer(Messages),
        {counted, 0, Messages, 0} end,
    [#{vhost => VHost, name => Name, term => Term, messages => Messages, deadLetters => DeadLetters}
     || {{resource, VHost, queue, Name}, Q} <- Queues,
        {counted, Term, Messages, DeadLetters} <- [Try(fun() -> Count(amqqueue:get_type(Q), Q) end)]]`;
  return evaluate(node, expression, signal);
}

export type Topology = Omit<ReadingOf<'topology'>, 'kind'>;

export function topology(node: Node, signal?: AbortSignal): Promise<Topology> {
  const expression = `${QUEUES},
    Named = fun({resource, VHost, _, Name}) -> #{vhost => VHost, name => Name} end,
    Bindings = rabbit_db_binding:get_all(),
    [case Binding of {binding, _, _, _, _} -> ok; _ -> Changed("the record of a binding") end || Binding <- Bindings],
    #{queues => lists:sort([Named(Name) || {Name, _} <- Queues]),
      exchanges => lists:sort([Named(element(2, X)) || X <- rabbit_db_exchange:get_all()]),
      bindings => lists:sort([#{vhost => VHost, exchange => X, queue => Q, routingKey => Key, arguments => rabbit_misc:amqp_table(Args)}
        || {binding, {resource, VHost, exchange, X}, Key, {resource, _, queue, Q}, Args} <- Bindings])}`;
  return evaluate(node, expression, signal);
}

export function routing(node: Node, signal?: AbortSignal): Promise<Routing> {
  const expression = `${QUEUES},
    #{queues => lists:sort([#{vhost => VHost, name => Name} || {{resource, VHost, _, Name}, _} <- Queues]),
      exchanges => lists:sort([#{vhost => VHost, name => Name, type => element(3, X),
          alternate => case rabbit_policy:get_arg(<<"alternate-exchange">>, <<"alternate-exchange">>, X) of undefined -> null; Other -> Other end}
        || X <- rabbit_db_exchange:get_all(), {resource, VHost, _, Name} <- [element(2, X)], Name =/= <<>>]),
      bindings => lists:sort([#{vhost => VHost, source => Source, destination => Destination, to => Kind, routingKey => Key,
          arguments => rabbit_misc:amqp_table(Args)}
        || {binding, {resource, VHost, exchange, Source}, Key, {resource, _, Kind, Destination}, Args} <- rabbit_db_binding:get_all()])}`;
  return evaluate(node, expression, signal);
}

/**
 * How many publishes the node has taken in and not answered, by connection name. A channel that is too busy to say is
 * stuck on one, as a fresh channel is with no majority.
 */
export function unconfirmed(node: Node, signal?: AbortSignal): Promise<{ connection: string; count: number }[]> {
  const expression = `
    Aside = fun(Job) -> spawn_monitor(fun() -> exit(try Try(Job) catch error:Unsupported -> Unsupported end) end) end,
    Checked = fun({unsupported, _} = Unsupported) -> error(Unsupported); (Other) -> Other end,
    Ask = fun(Channel) ->
      ets:whereis(channel_created) =/= undefined orelse Changed("the table channel_created"),
      [{_, Created}] = ets:lookup(channel_created, Channel),
      [{client_properties, Properties}] = rabbit_reader:info(proplists:get_value(connection, Created), [client_properties]),
      {_, _, Name} = lists:keyfind(<<"connection_name">>, 1, Properties),
      {_, Watch} = Aside(fun() -> rabbit_channel:info(Channel, [messages_unconfirmed]) end),
      Count = receive {'DOWN', Watch, _, _, Info} -> [{messages_unconfirmed, Held}] = Checked(Info), Held after 2000 -> 1 end,
      #{connection => Name, count => Count} end,
    Asking = [Aside(fun() -> Ask(Channel) end) || Channel <- rabbit_channel:list_local()],
    Timers = [timer:kill_after(6000, Pid) || {Pid, _} <- Asking],
    Answers = [receive {'DOWN', Watch, _, _, Answer} -> Answer end || {_, Watch} <- Asking],
    [timer:cancel(Timer) || {ok, Timer} <- Timers],
    lists:filter(fun erlang:is_map/1, lists:map(Checked, Answers))`;
  return evaluate(node, expression, signal);
}

/** The counters only explain a loss, so a RabbitMQ that keeps them in another way gives null, and the run goes on. */
export function counters(node: Node, signal?: AbortSignal): Promise<Counters | null> {
  const expression = `Read = fun() ->
    All = [{if is_map(Labels) -> Labels; true -> maps:from_list(Labels) end, Values}
      || {Labels, Values} <- maps:to_list(rabbit_global_counters:overview())],
    Dropped = fun(Type, Strategies) -> maps:from_list([{Reason, lists:sum([maps:get(Counter, Values, 0)
        || {#{queue_type := Each, dead_letter_strategy := Strategy}, Values} <- All, Each =:= Type, lists:member(Strategy, Strategies)])}
      || {Reason, Counter} <- [{maxlen, messages_dead_lettered_maxlen_total}, {expired, messages_dead_lettered_expired_total},
        {delivery_limit, messages_dead_lettered_delivery_limit_total}]]) end,
    Rejected = fun(Type) -> lists:sum([maps:get(messages_dead_lettered_rejected_total, Values, 0)
      || {#{queue_type := Each, dead_letter_strategy := _}, Values} <- All, Each =:= Type]) end,
    ByType = fun(Kinds) -> #{classic => Dropped(rabbit_classic_queue, Kinds), quorum => Dropped(rabbit_quorum_queue, Kinds)} end,
    [#{messages_received_total := Received, messages_received_confirm_total := WithConfirms}] =
      [Values || {Labels, Values} <- All, Labels =:= #{protocol => amqp091}],
    #{life => erlang:phash2({erlang:system_info(creation), whereis(rabbit_sup)}),
      dropped => ByType([disabled, at_most_once]), withoutExchange => ByType([disabled]),
      rejected => #{classic => Rejected(rabbit_classic_queue), quorum => Rejected(rabbit_quorum_queue)},
      withoutConfirms => Received - WithConfirms} end,
    case erlang:function_exported(rabbit_global_counters, overview, 0) andalso Try(Read) of
      #{} = Counters -> Counters; _ -> null end`;
  return evaluate(node, expression, signal);
}

/** The name that each of the node's client connections gave itself, or an empty one. */
export function connectionNames(node: Node, signal?: AbortSignal): Promise<string[]> {
  const expression = `true = rabbit:is_running(),
    [case lists:keyfind(<<"connection_name">>, 1, Properties) of {_, longstr, Name} -> Name; _ -> <<>> end
    || Pid <- rabbit_networking:local_connections(),
       [{client_properties, Properties}] <- [Try(fun() -> rabbit_reader:info(Pid, [client_properties]) end)]]`;
  return evaluate(node, expression, signal);
}

export async function footprint(node: Node, signal?: AbortSignal): Promise<{ diskBytes: number; memoryBytes: number }> {
  const memory = '[garbage_collect(Pid) || Pid <- processes()], erlang:memory(total)';
  const memoryBytes = await evaluate<number>(node, memory, signal, 60);
  const { stdout, stderr } = await execProbe(node, ['du', '-sk', DATA_FOLDER], { ms: 60_000, signal });
  const diskBytes = Number.parseInt(stdout, 10) * 1024;
  if (Number.isNaN(diskBytes)) throw new EnvironmentError(`du failed on ${node.name}: ${stderr.trim()}`);
  return { diskBytes, memoryBytes };
}

/** The files in the node's data folder that hold this text. */
export async function filesHolding(node: Node, text: string, signal?: AbortSignal): Promise<string[]> {
  const { exitCode, stdout, stderr } = await execProbe(node, ['grep', '-rlF', '-e', text, DATA_FOLDER], {
    ms: 60_000,
    signal,
  });
  if (exitCode > 1) throw new EnvironmentError(`grep failed on ${node.name}: ${stderr.trim()}`);
  return stdout
    .split('\n')
    .filter(Boolean)
    .map((path) => path.slice(DATA_FOLDER.length + 1));
}
