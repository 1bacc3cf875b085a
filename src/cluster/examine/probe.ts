// What a node is asked when its cluster is examined. The functions are RabbitMQ's internals, as they are from 3.13 to 4.3.
import type { Counts, Group, Link, Member } from '../../history/cluster-state.js';
import { evaluate } from '../evaluate.js';
import type { Node } from '../node.js';
import { HOST, QUEUES } from '../probes.js';

/** The node's own member of a group. `peers` are the members that Raft's log names. */
export type OwnMember = Omit<Member, 'node'> & { readonly peers?: readonly string[]; readonly counts?: Counts };

export interface GroupReport extends Pick<Group, 'kind' | 'vhost' | 'name' | 'process'> {
  /** The members that the metadata store names. It has no such list for itself or the coordinator. */
  readonly listed?: readonly string[];
  /** Null if none runs on this node. */
  readonly own: OwnMember | null;
}

export type LinkReport = Omit<Link, 'on'> & { readonly state: string };

/** Nodes go by host name. */
export interface NodeReport {
  readonly rabbitmq: string;
  readonly members: readonly string[];
  readonly sees: readonly string[];
  readonly partitionedFrom: readonly string[];
  readonly deadVhosts: readonly string[];
  readonly restrictions: readonly string[];
  readonly groups: readonly GroupReport[];
  readonly exchanges: readonly (readonly [vhost: string, name: string])[];
  readonly bindings: readonly (readonly [vhost: string, from: string, kind: string, to: string, key: string, number])[];
  /** The members of quorum queues that Ra has a record of here, and those of streams that run here. */
  readonly kept: Readonly<Record<'quorum' | 'stream', readonly string[]>>;
  /** `upstreams` is how many links a federated exchange or queue should have. */
  readonly definedLinks: readonly (Omit<Link, 'on' | 'upstream'> & { readonly upstreams: number })[];
  /** Null if their plugins did not answer. */
  readonly links: readonly LinkReport[] | null;
}

/**
 * `Ask` starts a call in a process of its own, and `Answer` waits for it, so that all slow members are waited for at once.
 * Those processes run only compiled code: one that ran a part of this expression would get a copy of all that it has
 * bound, which is megabytes with many queues.
 */
const ASK = `
  Ms = 2000 + 2 * length(Queues),
  Ask = fun(Module, Function, Args) -> {erpc:send_request(node(), Module, Function, Args), erlang:monotonic_time(millisecond) + Ms} end,
  Answer = fun({Request, Until}) ->
    try erpc:receive_response(Request, {abs, Until}) catch error:{exception, Why, Where} -> erlang:raise(error, Why, Where) end end,
  Settled = fun({Known, Request, Read}) ->
      maps:merge(Known, case Try(fun() -> Read(Answer(Request)) end) of #{} = More -> More; _ -> #{isBusy => true} end);
    (Known) -> Known end`;

/**
 * The counters answer for a member that is too busy to. The overview of the store or the coordinator would copy all their data.
 * A worker of dead letters that is suspended still gives its state, so its status must say that it runs.
 */
const RAFT = `
  Hosts = fun(Servers) -> lists:sort([Host(On) || {_, On} <- Servers]) end,
  Raft = fun(Server, Function, Whom, Read) ->
    case Try(fun() -> ra:key_metrics({Server, node()}) end) of
      #{state := noproc} -> null;
      #{state := Role} = Metrics ->
        Known = #{role => Role, term => maps:get(term, Metrics, 0), applied => maps:get(last_applied, Metrics, 0),
          committed => maps:get(commit_index, Metrics, 0), written => maps:get(last_written_index, Metrics, 0),
          last => maps:get(last_index, Metrics, 0)},
        Vote = [{vote, Kind} || Kind <- [maps:get(membership, Metrics, voter)], lists:member(Kind, [promotable, non_voter])],
        {maps:merge(Known, maps:from_list(Vote)), Ask(ra, Function, [Whom, Ms]), Read};
      {failed, _, _} -> null;
      _ -> Changed("the answer of ra:key_metrics/1")
    end end,
  WithPeers = fun(Server) ->
    Raft(Server, members, {local, {Server, node()}}, fun({ok, Servers, _}) -> #{peers => Hosts(Servers)} end) end,
  Number = fun(Value, Otherwise) -> if is_integer(Value) -> Value; true -> Otherwise end end,
  Disk = fun(Server, Log, Machine) ->
    Folder = ra_env:server_data_dir(quorum_queues, ra_directory:uid_of(quorum_queues, Server)),
    Sizes = lists:map(fun filelib:file_size/1, filelib:wildcard(filename:join(Folder, "*.segment"))),
    #{bytes => lists:sum(Sizes), segments => length(Sizes), messages => maps:get(num_messages, Machine),
      messageBytes => lists:sum(maps:values(maps:with(
        [enqueue_message_bytes, checkout_message_bytes, discard_message_bytes, discard_checkout_message_bytes], Machine))),
      oldest => Number(maps:get(smallest_raft_index, Machine, null), null), snapshot => Number(maps:get(snapshot_index, Log), 0)} end,
  WithWorker = maps:from_keys([Try(fun() -> {status, _, _, [_, running | _]} = Answer(Status), element(2, Answer(Held)) end)
    || {Status, Held} <- [{Ask(sys, get_status, [Worker, Ms]), Ask(sys, get_state, [Worker, Ms])}
      || {_, Worker, _, _} <- supervisor:which_children(rabbit_fifo_dlx_sup), is_pid(Worker)]], true),
  DeadLetters = fun(#{config := #{resource := Resource} = Config} = Machine) ->
    Letters = maps:get(num_discarded, Machine, 0) + maps:get(num_discard_checked_out, Machine, 0),
    case {is_map_key(Resource, WithWorker), Config} of
      {true, _} -> #{pendingDeadLetters => Letters};
      {false, #{dead_letter_handler := at_least_once}} -> #{idleDeadLetters => Letters, lacksWorker => true};
      {false, _} -> #{idleDeadLetters => Letters} end end,
  Overview = fun(Answered) ->
    case Answered of
      {ok, #{id := {Server, _}, cluster := Cluster, current_term := Term, last_applied := Applied, commit_index := Committed,
             log := #{num_segments := Segments} = Log,
             machine := #{num_ready_messages := Ready, num_checked_out := Unacked} = Machine}, _} ->
        Seen = #{peers => Hosts(maps:keys(Cluster)), term => Term, applied => Applied, committed => Committed,
          last => maps:get(last_index, Log),
          written => case maps:get(last_written_index_term, Log) of {Written, Term} -> Written; {Written, _} -> min(Written, Applied) end,
          counts => (DeadLetters(Machine))#{ready => Ready, unacked => Unacked,
            consumers => maps:get(num_active_consumers, Machine, maps:get(num_consumers, Machine))}},
        case Segments of 0 -> Seen; _ -> Seen#{disk => Disk(Server, Log, Machine)} end;
      {ok, _, _} -> Changed("the answer of ra:member_overview/2");
      _ -> late
    end end`;

/**
 * A stream's member that was killed leaves its counters behind, so its process says which of them to read. One that hangs
 * looks level until the next message, so it must also answer a system message. A suspended one answers those too.
 * So must the process that feeds a replica, which is linked to it from the writer's node, unless that whole node is silent.
 */
const QUEUE = `
  Osiris = maps:from_list([{unicode:characters_to_binary(Id), Child}
    || {Id, Child, _, _} <- supervisor:which_children(osiris_server_sup), is_pid(Child)]),
  Listed = fun(#{nodes := Nodes}) -> lists:sort(lists:map(Host, if is_map(Nodes) -> maps:keys(Nodes); true -> Nodes end));
              (_) -> Changed("the answer of amqqueue:get_type_state/1") end,
  Describe = fun(Q) ->
    {resource, VHost, queue, Name} = amqqueue:get_name(Q),
    State = amqqueue:get_type_state(Q),
    maps:merge(#{vhost => VHost, name => Name}, case amqqueue:get_type(Q) of
      rabbit_quorum_queue -> #{kind => quorum, process => atom_to_binary(element(1, amqqueue:get_pid(Q))), listed => Listed(State)};
      rabbit_stream_queue -> #{kind => stream, process => unicode:characters_to_binary(maps:get(name, State)), listed => Listed(State)};
      _ -> #{kind => classic, listed => [Host(node(Home)) || Home <- [amqqueue:get_pid(Q)], is_pid(Home)]} end) end,
  Counts = fun([{_, Ready}, {_, Unacked}, {_, Consumers}]) when is_integer(Ready) ->
    #{role => leader, counts => #{ready => Ready, unacked => Unacked, consumers => Consumers}} end,
  Feeders = fun(Replica) ->
    [{Ask(erpc, call, [node(Feeder), erlang, process_info, [Feeder, current_function], Ms]), Ask(sys, statistics, [Feeder, get, Ms])}
      || {links, Linked} <- [process_info(Replica, links)], Feeder <- Linked, is_pid(Feeder), node(Feeder) =/= node()] end,
  Hangs = fun({Doing, Reply}) ->
    case {Try(fun() -> Answer(Doing) end), Try(fun() -> Answer(Reply) end)} of
      {{current_function, {sys, suspend_loop, _}}, _} -> true;
      {{current_function, _}, {failed, _, _}} -> true;
      _ -> false end end,
  Own = fun
    ({rabbit_quorum_queue, Q, _}) -> {Server, _} = amqqueue:get_pid(Q), Raft(Server, member_overview, {Server, node()}, Overview);
    ({rabbit_stream_queue, _, none}) -> null;
    ({rabbit_stream_queue, Q, Child}) ->
      {Module, Role} = case proc_lib:translate_initial_call(Child) of
        {osiris_replica, _, _} -> {osiris_replica, follower}; _ -> {osiris_writer, leader} end,
      case osiris_counters:overview({Module, amqqueue:get_name(Q)}) of
        #{offset := Offset, epoch := Epoch} ->
          Known = #{role => Role, term => Epoch, applied => Offset, committed => Offset},
          case process_info(Child, current_function) of
            {_, {sys, suspend_loop, _}} -> Known#{isBusy => true};
            _ ->
              Asked = case Role of follower -> Feeders(Child); leader -> [] end,
              {Known, Ask(sys, statistics, [Child, get, Ms]),
                fun({ok, _}) -> case lists:any(Hangs, Asked) of true -> #{isBusy => true}; false -> #{} end end} end;
        undefined -> #{role => follower, isBusy => true};
        _ -> Changed("the counters of a stream") end;
    ({Type, Q, _}) ->
      Home = amqqueue:get_pid(Q),
      case is_pid(Home) andalso node(Home) =:= node() andalso Try(fun() -> is_process_alive(Home) end) of
        true when Type =:= rabbit_classic_queue ->
          {#{role => unknown}, Ask(rabbit_amqqueue, info, [Q, [messages_ready, messages_unacknowledged, consumers]]), Counts};
        true -> #{role => leader};
        _ -> null end end,
  QueueGroups = [About#{own =>
      case Try(fun() -> Own({amqqueue:get_type(Q), Q, maps:get(maps:get(process, About, none), Osiris, none)}) end) of
        {failed, _, _} -> #{role => unknown, isBusy => true}; Found -> Found end}
    || {_, Q} <- Queues, About <- [Describe(Q)]]`;

/**
 * A shovel that was killed leaves its last status behind, so it counts only if its supervisor has a worker. The process
 * with the statuses calls every node once a minute, and answers nobody while one of them is silent.
 */
const LINKS = `
  Exchanges = rabbit_db_exchange:get_all(),
  Word = fun(State) when is_tuple(State) -> element(1, State); (State) -> State end,
  Children = fun(Supervisor) ->
    [{Id, Child} || {Id, Child, _, _} <- Answer(Ask(supervisor, which_children, [Supervisor])), is_pid(Child)] end,
  Shovels = fun() ->
    [Keeper] = [Child || {delegate, Child} <- Children(rabbit_shovel_dyn_worker_sup_sup)],
    Alive = [Id || {_, Parent} <- Children(Keeper), {Id, _} <- Children(Parent)],
    [#{kind => shovel, vhost => VHost, name => Name,
       state => case lists:member(Id, Alive) of true -> Word(element(3, Status)); false -> terminated end}
     || Status <- Answer(Ask(rabbit_shovel_status, status, [])), {VHost, Name} = Id <- [element(1, Status)]] end,
  Federated = fun() ->
    [#{kind => Kind, vhost => VHost, name => maps:get(Kind, Status), upstream => Upstream, state => State}
     || Each <- Answer(Ask(rabbit_federation_status, status, [])),
        #{type := Kind, vhost := VHost, upstream := Upstream, status := State} = Status <- [maps:from_list(Each)]] end,
  Has = fun(Process) -> is_pid(whereis(Process)) end,
  Links = try lists:append([Shovels() || Has(rabbit_shovel_dyn_worker_sup_sup)] ++ [Federated() || Has(rabbit_federation_status)])
    catch error:{erpc, timeout} -> null end,
  Upstreams = fun(Kind, {resource, VHost, _, Name}, Thing) ->
    #{kind => Kind, vhost => VHost, name => Name, upstreams => length(rabbit_federation_upstream:for(Thing))} end,
  Federates = fun(Module) -> Has(rabbit_federation_status) andalso code:is_loaded(Module) =/= false end,
  DefinedLinks =
    [#{kind => shovel, vhost => proplists:get_value(vhost, Shovel), name => proplists:get_value(name, Shovel), upstreams => 1}
     || Shovel <- rabbit_runtime_parameters:list_component(<<"shovel">>)] ++
    [Upstreams(exchange, element(2, X), X) || Federates(rabbit_federation_exchange), X <- Exchanges,
      rabbit_federation_exchange:active_for(X) =/= none] ++
    [Upstreams(queue, Key, Q) || Federates(rabbit_federation_queue), {Key, Q} <- Queues, rabbit_federation_queue:active_for(Q)]`;

/** Maintenance mode is told by its listeners, because reading it from Khepri waits 30 s for a majority. */
const REPORT = `${HOST}, ${QUEUES}, ${ASK}, ${RAFT}, ${QUEUE}, ${LINKS},
  Members = rabbit_nodes:list_members(),
  IsKhepri = rabbit_khepri:is_enabled() =:= true,
  Registered = fun(System) -> case Try(fun() -> ra_directory:list_registered(System) end) of
    Servers when is_list(Servers) -> [atom_to_binary(Server) || {Server, _} <- Servers]; _ -> [] end end,
  Store = case IsKhepri of
    true -> #{kind => store, process => rabbitmq_metadata, own => WithPeers(rabbitmq_metadata)};
    false -> #{kind => store, own => #{role => mnesia, peers => lists:sort(lists:map(Host, Members))}} end,
  Coordinator = [#{kind => coordinator, process => rabbit_stream_coordinator, own => Member}
    || Member <- [WithPeers(rabbit_stream_coordinator)],
       Member =/= null orelse lists:member(<<"rabbit_stream_coordinator">>, Registered(coordination))],
  #{rabbitmq => list_to_binary(rabbit_misc:version()),
    members => lists:sort(lists:map(Host, Members)),
    sees => [Host(Peer) || {Peer, {ok, true}} <- lists:zip(Members, erpc:multicall(Members, rabbit, is_running, [], Ms - 500))],
    partitionedFrom => case IsKhepri of true -> []; false -> lists:map(Host, rabbit_node_monitor:partitions()) end,
    deadVhosts => [VHost || VHost <- rabbit_vhost:list_names(), not rabbit_vhost_sup_sup:is_vhost_alive(VHost)],
    restrictions => [iolist_to_binary(["a ", atom_to_list(Resource), " alarm"]) || {{resource_limit, Resource, _}, _} <- rabbit_alarm:get_local_alarms()]
      ++ [<<"maintenance mode">> || lists:any(fun({Listener, _}) -> Try(fun() -> ranch:get_status(Listener) end) =:= suspended end,
        ranch_server:get_listener_sups())],
    groups => [maps:update_with(own, Settled, Group) || Group <- [Store | Coordinator] ++ QueueGroups],
    exchanges => [[VHost, Name] || X <- Exchanges, {resource, VHost, _, Name} <- [element(2, X)]],
    bindings => [[VHost, From, Kind, To, Key, erlang:phash2(Args)]
      || {binding, {resource, VHost, exchange, From}, Key, {resource, _, Kind, To}, Args} <- rabbit_db_binding:get_all()],
    kept => #{quorum => Registered(quorum_queues), stream => maps:keys(Osiris)},
    definedLinks => DefinedLinks, links => Links}`;

/** Null if RabbitMQ is stopped or still boots, in an Erlang VM that runs. */
export function reportOf(node: Node, signal: AbortSignal): Promise<NodeReport | null> {
  return evaluate(node, `case rabbit:is_running() of false -> null; true -> ${REPORT} end`, signal, 60);
}
