%% Replaces mirrored classic queues by quorum queues, with their messages, on RabbitMQ 3.13. It is the same for every plan.
%% The runbook's "rabbitmqctl eval" compiles this file, and runs main/3 in the broker. Every name comes from the JSON file.
%%
%%   check    compares the cluster with the plan, and changes nothing
%%   prepare  checks, and declares a holding queue for each queue of a batch, in a vhost of their own
%%   move     closes the batch's vhost, holds the messages, replaces the queues, returns the messages and opens the vhost
%%   undo     does the same, back to the mirrored queues
%%   tidy     deletes the holding vhost, if it is empty
%%   verify   checks that every batch has moved, so that mirroring can end
%%
%% A message leaves a queue only when the next one has confirmed it. The description of the holding vhost records how far a
%% move has come, so each command can be run again after any interruption.
-module(quorum_lab_move).
-export([main/3]).
%% The compiler starts anew for the first command, and the broker does nearly all of the work.
-compile([no_copt, no_ssa_opt, no_postopt, no_bool_opt, no_share_opt, no_bsm_opt, no_recv_opt, no_throw_opt]).

-define(USER, <<"quorum-lab">>).
-define(AT_ONCE, 32).
-define(PATIENCE_MS, 60000).
-define(MOST_NAMED, 30).
-define(ENDLESS, (1 bsl 62)).
-define(PLAN_AGAIN, "Write the plan again from a fresh export.").
%% What one queue has on its way at a time. An interruption can duplicate that much.
-define(WINDOW_MESSAGES, 100).
-define(WINDOW_BYTES, 4000000).
%% A short queue spends its time waiting for a disk, which confirms many queues in one write.
-define(SHORT_BYTES, 250000).
-define(SHORT_AT_ONCE, 512).

-record(tracked_connection, {id, node, vhost, name, pid, protocol, type, peer_host, peer_port, username, connected_at}).
-record(batch, {number, vhost, holding, names, held, fields}).
-record(pump, {from, to, change, queues, expected, room, sent = 0, pending = #{}, lent = [], idle_ms = 0}).

main(Verb, File, Which) ->
    try
        Plan = read_plan(File),
        demand([text("~ts runs RabbitMQ ~ts. Queues can be moved only while every node runs 3.13.", [Node, Version])
                || Node <- rabbit_nodes:list_running(),
                   Version <- [erpc:call(Node, rabbit_misc, version, [])], not lists:prefix("3.13.", Version)]),
        %% A command whose rabbitmqctl was interrupted goes on in the broker.
        Lock = {?MODULE, self()},
        Nodes = rabbit_nodes:list_running(),
        global:set_lock(Lock, Nodes, 0) orelse
            stop("An earlier command still runs in the broker. Let it end, and run this one again.", []),
        try run(Verb, Plan, batches(Plan, Which)) after global:del_lock(Lock, Nodes) end
    catch
        throw:{stop, Problems} -> exit(unicode:characters_to_binary(lists:join("\n", at_most(Problems))));
        error:Error:Stack -> exit(unicode:characters_to_binary(crashed(Error, Stack)))
    end.

run(<<"check">>, Plan, Batches) ->
    check(Plan, Batches);
run(<<"prepare">>, Plan, [Batch]) ->
    check(Plan, [Batch]),
    prepare(Batch),
    say("Batch ~b is prepared.", [Batch#batch.number]);
run(<<"move">>, Plan, [Batch]) ->
    switch(Plan, Batch, quorum);
run(<<"undo">>, Plan, [Batch]) ->
    switch(Plan, Batch, classic);
run(<<"tidy">>, _Plan, [#batch{holding = Holding} = Batch]) ->
    demand(unfinished([]) ++ foreign(Batch)),
    demand([text("~ts still holds ~b messages.", [named(Q), Count])
            || Q <- rabbit_amqqueue:list(Holding), {Count, _} <- [backlog(Q)], Count > 0]),
    rabbit_vhost:exists(Holding) andalso (ok = rabbit_vhost:delete(Holding, ?USER)),
    say("The vhost ~ts is gone.", [Holding]);
run(<<"verify">>, Plan, Batches) ->
    Live = live(),
    demand(undecided(Plan) ++ unhealthy() ++ unfinished([]) ++ unknown_mirrors(Plan) ++ unknown_policies(Plan, Live, all) ++
           [text("~ts is not a quorum queue. Run batch ~b.", [named(Q), Number])
            || #batch{number = Number, vhost = VHost, names = Names} <- Batches,
               Q <- queues(VHost, Names), type(Q) =/= quorum]),
    say("No queue that the plan moves is still mirrored.", []);
run(Verb, _, _) ->
    stop("\"~ts\" is not check or verify, nor prepare, move, undo or tidy with the number of one batch.", [Verb]).

%% The plan

read_plan(File) ->
    %% The group leader is in the rabbitmqctl that called, whose working folder has the file.
    case rpc:call(node(group_leader()), file, read_file, [File]) of
        {ok, Json} ->
            case rabbit_json:try_decode(Json) of
                {ok, #{<<"format">> := 1} = Plan} -> Plan;
                _ -> stop("~ts is not the list of a plan's moves.", [File])
            end;
        Error -> stop("~ts cannot be read: ~tp.", [File, Error])
    end.

batches(#{<<"batches">> := All}, Which) ->
    Batches = [#batch{number = Number, vhost = at(vhost, B), holding = at(holding, B), fields = B,
                      names = Names, held = Names ++ at(alsoHeld, B)}
               || {Number, B} <- lists:enumerate(All), Which =:= <<"all">> orelse Which =:= integer_to_binary(Number),
                  Names <- [[at(name, Q) || Q <- at(queues, at(declare, B))]]],
    Batches =:= [] andalso Which =/= <<"all">> andalso stop("The plan has no batch ~ts.", [Which]),
    Batches.

at(Key, #batch{fields = Fields}) -> at(Key, Fields);
at(Key, Map) -> maps:get(atom_to_binary(Key), Map).

today(List, Plan) -> at(List, at(today, Plan)).

in(VHost, Entries) -> [Entry || Entry <- Entries, VHost =:= all orelse at(vhost, Entry) =:= VHost].

id(Entry) -> {at(vhost, Entry), at(name, Entry)}.

%% The cluster as an export would show it.
live() ->
    rabbit_json:decode(iolist_to_binary(rabbit_json:encode(
      #{queues => rabbit_definitions:list_queues(), exchanges => rabbit_definitions:list_exchanges(),
        bindings => rabbit_definitions:list_bindings(), policies => rabbit_definitions:list_policies(),
        parameters => rabbit_definitions:list_runtime_parameters()}))).

%% The checks. Each returns a sentence for each thing that is wrong.

check(Plan, Batches) ->
    Live = live(),
    Open = [Batch || Batch <- Batches, to_replace(Batch, quorum) =/= []],
    [say_clients(VHost) || VHost <- lists:usort([VHost || #batch{vhost = VHost} <- Open])],
    say_links(),
    demand(undecided(Plan) ++ unhealthy() ++ unfinished([])),
    demand(unknown_mirrors(Plan) ++ [Problem || Open =/= [], Problem <- unknown_links(Plan, Live)] ++
           lists:append([foreign(B) ++ unknown_default(Plan, B) ++ changed(Plan, Live, B) ++ missing(Plan, Live, B) ++ unsynchronised(B) ++
                         no_room(B) ++ over_limit(B) ++ unfit_consumers(B) ++ unfit_shovels(Live, B) || B <- Open])),
    say("The cluster is as the plan expects.", []).

undecided(Plan) ->
    [text("The plan leaves this open: ~ts. Decide it as the runbook says, and write the plan again.", [What]) || What <- at(undecided, Plan)].

unhealthy() ->
    Running = rabbit_nodes:list_running(),
    [text("The node ~ts is down.", [Node]) || Node <- rabbit_nodes:list_members() -- Running] ++
    [text("The node ~ts is drained. Revive it.", [Node]) || Node <- Running -- rabbit_nodes:list_serving()] ++
    [text("There is an alarm: ~0tp.", [Alarm]) || {Alarm, _} <- rabbit_alarm:get_alarms()].

unknown_mirrors(Plan) ->
    Copies = maps:from_list([{id(Entry), at(copies, Entry)} || Entry <- at(mirrored, Plan)]),
    %% An auto-delete queue comes and goes with its consumers, and no plan moves it.
    [stale("~ts is mirrored, and the plan does not know that", [named(Q)])
     || Q <- rabbit_amqqueue:list(), type(Q) =:= classic, rabbit_mirror_queue_misc:is_mirrored(Q),
        not amqqueue:is_auto_delete(Q),
        maps:get({amqqueue:get_vhost(Q), name(Q)}, Copies, 0) < min(2, 1 + length(amqqueue:get_slave_pids(Q))),
        state(amqqueue:get_vhost(Q)) =:= none].

%% Such a default keeps 3.13 from relaxing the check of a declaration with no type.
unknown_default(Plan, #batch{vhost = VHost}) ->
    [text("The node ~ts has a default_queue_type that the plan does not know, and would refuse the clients of the vhost ~ts. "
          "Write the plan again with rabbitmq.conf.", [Node, VHost])
     || at(isClassicByDefault, Plan), not has_default_type(VHost), Node <- rabbit_nodes:list_running(), not is_classic_by_default(Node)].

has_default_type(VHost) -> not lists:member(vhost:get_default_queue_type(rabbit_vhost:lookup(VHost)), [undefined, <<"undefined">>]).

is_classic_by_default(Node) ->
    lists:member(erpc:call(Node, application, get_env, [rabbit, default_queue_type, classic]), [classic, rabbit_classic_queue]).

unknown_links(Plan, Live) ->
    Known = [{at(kind, Link), id(Link)} || Link <- at(links, Plan)],
    Kinds = #{<<"shovel">> => <<"shovel">>, <<"federation-upstream">> => <<"upstream">>},
    [stale("The ~ts ~ts in the vhost ~ts is not in the plan", [Component, at(name, P), at(vhost, P)])
     || #{<<"component">> := Component} = P <- at(parameters, Live), is_map_key(Component, Kinds),
        not lists:member({map_get(Component, Kinds), id(P)}, Known)] ++
    [text("The static shovel ~ts cannot be stopped by name. The move closes its connections, which loses nothing if its "
          "ack_mode is on_confirm and it reads from a durable queue. If so, add its name to \"staticShovels\" in the JSON file.", [Name])
     || {Name, static, _, _} <- on_each_node(rabbit_shovel_status),
        not lists:member(atom_to_binary(Name), at(staticShovels, Plan))].

policies(Definitions, VHost) ->
    Rule = fun(Kind, Entry, Fields) ->
                   {Kind, id(Entry), maps:with([<<"pattern">>, <<"apply-to">>, <<"priority">>, <<"definition">>], Fields)}
           end,
    [Rule("policy", P, P) || P <- in(VHost, at(policies, Definitions))] ++
    [Rule("operator policy", P, at(value, P))
     || #{<<"component">> := <<"operator_policy">>} = P <- in(VHost, at(parameters, Definitions))].

unknown_policies(Plan, Live, Where) ->
    Known = lists:append([policies(Definitions, Where)
                          || Definitions <- [at(today, Plan), at(corrected, Plan) | [at(interim, B) || B <- at(batches, Plan)]]]),
    Planned = [at(vhost, P) || List <- [policies, parameters], P <- today(List, Plan)],
    [stale("The ~s ~ts in the vhost ~ts is new, or has changed", [Kind, Name, VHost])
     || {Kind, {VHost, Name}, _} <- policies(Live, Where) -- Known, Where =/= all orelse lists:member(VHost, Planned)].

%% Those that lead to the batch's queues, and those between exchanges, by which the plan has followed the dead letters.
bindings(Definitions, #batch{vhost = VHost, names = Names}) ->
    Moving = sets:from_list(Names, [{version, 2}]),
    lists:usort([B || B <- in(VHost, at(bindings, Definitions)),
                      at(destination_type, B) =:= <<"exchange">> orelse sets:is_element(at(destination, B), Moving)]).

binding_text(B) ->
    text("The binding from ~ts to ~ts with the key \"~ts\" in the vhost ~ts",
         [at(source, B), at(destination, B), at(routing_key, B), at(vhost, B)]).

%% What the cluster has, and a deleted queue would lose.
changed(Plan, Live, #batch{vhost = VHost, names = Names} = Batch) ->
    ByName = fun(Entries) -> maps:from_list([{at(name, Entry), Entry} || Entry <- in(VHost, Entries)]) end,
    Today = ByName(today(queues, Plan)),
    Declared = ByName(at(queues, at(declare, Batch))),
    Withheld = [<<"x-queue-type">> | at(withheldArguments, Plan)],
    Differing = fun(#{<<"name">> := Name, <<"arguments">> := Has} = Q) ->
                        IsMoving = lists:member(Name, Names),
                        Planned = case IsMoving andalso at(type, Q) =:= <<"quorum">> of true -> Declared; false -> Today end,
                        Had = at(arguments, maps:get(Name, Planned, Q)),
                        Keys = case IsMoving of
                                   true -> maps:keys(maps:merge(Had, Has)) -- Withheld;
                                   false -> [<<"x-dead-letter-exchange">>, <<"x-dead-letter-routing-key">>]
                               end,
                        [Key || Key <- Keys, maps:find(Key, Had) =/= maps:find(Key, Has)]
                end,
    Bindings = bindings(Live, Batch),
    Sources = [at(source, B) || B <- Bindings],
    Fleeting = ByName(today(exchanges, Plan)),
    unknown_policies(Plan, Live, VHost) ++
    [stale("The argument ~ts of the queue ~ts in the vhost ~ts has changed", [Key, at(name, Q), VHost])
     || Q <- in(VHost, at(queues, Live)), Key <- Differing(Q)] ++
    [stale("~ts lets the broker itself publish while the vhost is closed. Remove it until the queue has moved", [binding_text(B)])
     || #{<<"destination_type">> := <<"queue">>, <<"source">> := Source} = B <- Bindings,
        lists:member(Source, [<<"amq.rabbitmq.event">>, <<"amq.rabbitmq.log">>])] ++
    [stale("~ts is not in the plan", [binding_text(B)]) || B <- ordsets:subtract(Bindings, bindings(at(today, Plan), Batch))] ++
    [stale("The exchange ~ts in the vhost ~ts is auto-delete, and the plan does not know that", [Name, VHost])
     || #{<<"auto_delete">> := true, <<"name">> := Name} <- in(VHost, at(exchanges, Live)),
        lists:member(Name, Sources), not is_map_key(Name, Fleeting)].

%% What the plan would bring back, although it has been removed since.
gone(Plan, Live, #batch{vhost = VHost, names = Names} = Batch) ->
    [stale("The queue ~ts in the vhost ~ts is gone", [Name, VHost]) || Name <- Names -- [name(Q) || Q <- queues(VHost, Names)]] ++
    [stale("~ts is gone", [binding_text(B)]) || B <- ordsets:subtract(bindings(at(today, Plan), Batch), bindings(Live, Batch))].

missing(Plan, Live, #batch{vhost = VHost} = Batch) ->
    gone(Plan, Live, Batch) ++
    [stale("The ~s ~ts in the vhost ~ts is no longer as the plan knows it", [Kind, Name, VHost])
     || {Kind, {_, Name}, _} <- policies(at(today, Plan), VHost) -- policies(Live, VHost)].

unsynchronised(#batch{vhost = VHost, held = Held}) ->
    [text("The mirror of ~ts on ~ts is not in sync. Run \"rabbitmqctl sync_queue\" for it.", [lower(named(Q)), node(Pid)])
     || Q <- queues(VHost, Held), type(Q) =:= classic, rabbit_mirror_queue_misc:is_mirrored(Q),
        Pid <- amqqueue:get_slave_pids(Q) -- amqqueue:get_sync_slave_pids(Q)].

%% A node can have each message three times: held, in the write-ahead log, and in a segment.
no_room(#batch{number = Number, vhost = VHost, held = Held}) ->
    Sizes = [{3 * (Bytes + 500 * Count), name(Q)} || Q <- queues(VHost, Held), {Count, Bytes} <- [backlog(Q)]],
    Needed = lists:sum([Size || {Size, _} <- Sizes]),
    Disk = fun(Node, Function) -> erpc:call(Node, rabbit_disk_monitor, Function, []) end,
    lists:append(
      [case {Disk(Node, get_disk_free), Disk(Node, get_disk_free_limit)} of
           {Free, Limit} when is_integer(Free), Free - Limit >= Needed -> [];
           {Free, Limit} when is_integer(Free) ->
               [text("Batch ~b needs ~b MB of disk, most of all for the queue ~ts, and ~ts has ~b MB above its limit.",
                     [Number, ceil(Needed / 1.0e6), element(2, lists:max(Sizes)), Node, (Free - Limit) div 1000000])];
           _ -> [text("~ts cannot tell how much disk it has free.", [Node])]
       end || Needed > 0, Node <- rabbit_nodes:list_running()]).

%% The holding queues count towards the cluster's limit, which "prepare" meets before anything is deleted.
over_limit(#batch{vhost = VHost}) ->
    [text("The vhost ~ts has ~b queues and a limit of ~b, so a deleted one could not be declared again.", [VHost, Count, Limit])
     || {true, Limit, Count} <- [rabbit_vhost_limit:would_exceed_queue_limit(0, VHost)]].

%% A quorum queue would refuse these when they come back.
unfit_consumers(#batch{vhost = VHost, names = Names}) ->
    Channels = sets:from_list(rabbit_channel:list(), [{version, 2}]),
    [text("The consumer of ~ts on the channel ~ts, of the user ~ts, has ~s, which a quorum queue refuses. Change that first.",
          [lower(named(Q)), Channel, User, What])
     || Q <- queues(VHost, Names), type(Q) =:= classic,
        {Pid, _, _, _, _, _, Arguments, _} <- rabbit_amqqueue:consumers(Q), sets:is_element(Pid, Channels),
        [{_, Channel}, {_, User}, {_, Prefetch}] <- [catch rabbit_channel:info(Pid, [name, user, global_prefetch_count])],
        What <- ["a global prefetch" || Prefetch > 0] ++
                ["x-cancel-on-ha-failover" || lists:keymember(<<"x-cancel-on-ha-failover">>, 1, Arguments)]].

%% A shovel from an exchange has a queue only while it runs, and only the publishers of the batch's own vhost are stopped.
unfit_shovels(Live, #batch{vhost = VHost} = Batch) ->
    IsHere = fun(Uri) ->
                     case re:run(Uri, "^amqps?://(?:[^@/]*@)?(?:localhost|127\\.0\\.0\\.1)?(?::\\d+)?(?:/([^?]+))?(?:\\?.*)?$",
                                 [{capture, [1], binary}]) of
                         {match, [<<>>]} -> VHost =:= <<"/">>;
                         {match, [Path]} -> VHost =:= uri_string:unquote(Path);
                         nomatch -> false
                     end
             end,
    [text("The shovel ~ts in the vhost ~ts reads from an exchange of another vhost or host, and would miss what is published "
          "while it is stopped. Let it read from a durable queue.", [at(name, P), at(vhost, P)])
     || #{<<"component">> := <<"shovel">>, <<"value">> := #{<<"src-exchange">> := _} = Value} = P <- at(parameters, Live),
        not is_map_key(<<"src-queue">>, Value), lists:member(id(P), [id(Shovel) || Shovel <- at(shovels, Batch)]),
        not lists:all(IsHere, lists:flatten([at('src-uri', Value)]))].

%% The queues whose messages are not held, and could expire into a queue while it is missing.
not_held(Plan, #batch{vhost = VHost} = Batch) ->
    Known = sets:from_list([at(name, Q) || Q <- in(VHost, today(queues, Plan))] -- at(mustBeEmpty, Batch), [{version, 2}]),
    [text("~ts has ~b messages, which the plan cannot hold, and whose dead letters could be lost. Let it run empty.", [named(Q), Count])
     || Q <- rabbit_amqqueue:list(VHost), not sets:is_element(name(Q), Known), type(Q) =/= stream, has(<<"dead-letter-exchange">>, Q),
        not amqqueue:is_exclusive(Q), {Count, _} <- [backlog(Q)], Count > 0].

%% A quorum queue keeps an at-least-once dead letter until its target has confirmed it, and no consumer can take it.
undelivered(Q) ->
    [text("~ts has ~b dead letters that no queue has taken. Give them a route, and run this command again.", [named(Q), Waiting + Out])
     || type(Q) =:= quorum, #{num_discarded := Waiting, num_discard_checked_out := Out} <- [overview(Q)], Waiting + Out > 0].

%% What could be lost if the queues were replaced now.
at_risk(Plan, Batch, Type) -> not_held(Plan, Batch) ++ lists:append(each(fun undelivered/1, to_delete(Batch, Type))).

unfinished(Own) ->
    [text("The move of batch ~b was interrupted, and its messages may be in the vhost ~ts. "
          "Run \"move\" or \"undo\" for it, from the plan that began it.", [Number, Holding])
     || Holding <- rabbit_vhost:list_names(), #{<<"phase">> := Phase, <<"batch">> := Number, <<"of">> := Of} <- [state(Holding)],
        Phase =/= <<"ready">>, not lists:member({Holding, Of}, Own)].

foreign(#batch{holding = Holding}) ->
    [stale("The vhost ~ts is not one that a move has made", [Holding]) || rabbit_vhost:exists(Holding), state(Holding) =:= none].

%% Who is at work

connections(VHost) ->
    %% The stream protocol reaches only streams. A connection that has crashed can stay in the list.
    [C || #tracked_connection{protocol = Protocol, pid = Pid} = C <- rabbit_connection_tracking:list(VHost),
          Protocol =/= <<"stream">>, rpc:call(node(Pid), erlang, is_process_alive, [Pid]) =:= true].

clients(Connections) ->
    Client = fun(#tracked_connection{type = direct}) -> "a shovel, a link or a plugin inside the broker";
                (#tracked_connection{node = Node, pid = Pid, username = User, peer_host = Host}) ->
                     Names = [text(", named \"~ts\"", [Name])
                              || [{_, Infos}] <- [rpc:call(Node, ets, lookup, [connection_created, Pid])],
                                 {user_provided_name, Name} <- Infos, is_binary(Name)],
                     Address = case is_tuple(Host) of true -> rabbit_misc:ntoa(Host); false -> Host end,
                     text("the user ~ts at ~ts~ts", [User, Address, Names])
             end,
    [text("~ts (~b)", [Who, length(Alike)]) || {Who, Alike} <- lists:sort(maps:to_list(maps:groups_from_list(Client, Connections)))].

say_clients(VHost) ->
    Clients = clients(connections(VHost)),
    say("Connected to the vhost ~ts, and to be stopped for its move:~s", [VHost, [" nobody" || Clients =:= []]]),
    [say("  ~ts", [Client]) || Client <- Clients].

say_links() ->
    Status = fun({Word, _}) -> Word; (Word) -> Word end,
    [say("The shovel ~ts is ~ts.", [case Name of {VHost, Own} -> [Own, " in the vhost ", VHost]; _ -> Name end, Status(Info)])
     || {Name, _, Info, _} <- on_each_node(rabbit_shovel_status)],
    [say("The federation link of the ~ts ~ts in the vhost ~ts, from ~ts, is ~ts.",
         [Type, map_get(Type, Link), VHost, Upstream, Status(Info)])
     || Fields <- on_each_node(rabbit_federation_status),
        #{type := Type, vhost := VHost, upstream := Upstream, status := Info} = Link <- [maps:from_list(Fields)]].

nodes_with(Process) -> [Node || Node <- rabbit_nodes:list_running(), is_pid(erpc:call(Node, erlang, whereis, [Process]))].

on_each_node(Module) -> lists:append([erpc:call(Node, Module, status, []) || Node <- nodes_with(Module)]).

%% The holding vhost

%% In the phase "holding" a holding queue has the older messages of its queue, and in "returning" the newer ones.
state(Holding) ->
    case catch rabbit_json:decode(vhost:get_description(rabbit_vhost:lookup(Holding))) of
        #{<<"madeBy">> := ?USER} = State -> State;
        _ -> none
    end.

description(#batch{number = Number} = Batch, Phase, Limit) ->
    State = #{madeBy => ?USER, batch => Number, 'of' => fingerprint(Batch), phase => Phase, maxConnections => Limit},
    iolist_to_binary(rabbit_json:encode(State)).

fingerprint(#batch{vhost = VHost, held = Held}) -> erlang:phash2({VHost, Held}).

enter(Batch, Phase, Limit) ->
    ok = rabbit_vhost:update_metadata(Batch#batch.holding, #{description => description(Batch, Phase, Limit)}, ?USER).

prepare(#batch{vhost = VHost, holding = Holding, held = Held} = Batch) ->
    rabbit_feature_flags:is_enabled(message_containers) orelse
        stop("The feature flag message_containers is off. Run \"rabbitmqctl enable_feature_flag all\".", []),
    tolerate_old_declarations(VHost),
    ok = rabbit_vhost:add(Holding, #{description => description(Batch, ready, null), tags => []}, ?USER),
    case Held -- [name(Q) || Q <- queues(Holding, Held)] of
        [] -> ok;
        Missing ->
            %% A new vhost gets the "default_limits" and "default_policies" of rabbitmq.conf, which could drop messages.
            _ = rabbit_vhost_limit:clear(Holding, ?USER),
            [ok = rabbit_policy:delete_op(Holding, proplists:get_value(name, P), ?USER) || P <- rabbit_policy:list_op(Holding)],
            Mirrors = [{<<"ha-mode">>, <<"exactly">>}, {<<"ha-params">>, 2}, {<<"ha-sync-mode">>, <<"automatic">>},
                       {<<"ha-promote-on-failure">>, <<"when-synced">>}, {<<"queue-version">>, 2}],
            ok = rabbit_policy:set(Holding, <<"holding">>, <<".*">>, Mirrors, 0, <<"queues">>, ?USER),
            declare(Holding, classic, [#{<<"name">> => Name, <<"durable">> => true, <<"arguments">> => #{}} || Name <- Missing])
    end.

%% The relaxed check is for a declaration as "classic". On 3.13 one with no type counts as that only by the vhost's default.
tolerate_old_declarations(VHost) ->
    [ok = erpc:call(Node, application, set_env, [rabbit, quorum_relaxed_checks_on_redeclaration, true])
     || Node <- rabbit_nodes:list_running()],
    not has_default_type(VHost) andalso is_classic_by_default(node()) andalso
        (ok = rabbit_vhost:update_metadata(VHost, #{default_queue_type => <<"classic">>}, ?USER)).

%% The move

switch(Plan, #batch{vhost = VHost, holding = Holding} = Batch, Type) ->
    demand(unfinished([{Holding, fingerprint(Batch)}]) ++ foreign(Batch)),
    case {state(Holding), to_replace(Batch, Type)} of
        {#{<<"phase">> := <<"holding">>, <<"maxConnections">> := Limit}, _} ->
            say("Going on with an interrupted command.", []),
            demand(to_revert(changed(Plan, live(), Batch))),
            close(Batch),
            replace(Plan, Batch, Type, Limit);
        {#{<<"phase">> := <<"returning">>, <<"maxConnections">> := Limit}, _} ->
            say("Going on with an interrupted command.", []),
            return(Batch, Limit),
            switch(Plan, Batch, Type);
        {_, []} ->
            say("The queues of batch ~b are ~s queues, and the vhost ~ts is open.", [Batch#batch.number, Type, VHost]);
        _ ->
            demand(obstacles(Plan, live(), Batch, Type)),
            prepare(Batch),
            Limit = proplists:get_value(<<"max-connections">>, rabbit_vhost_limit:list(VHost), null),
            enter(Batch, holding, Limit),
            try
                close(Batch),
                demand(at_risk(Plan, Batch, Type))
            catch throw:{stop, Problems} ->
                open(Batch, Limit),
                enter(Batch, ready, null),
                demand(Problems ++ ["No message has moved, and the vhost is open again."])
            end,
            replace(Plan, Batch, Type, Limit)
    end.

obstacles(Plan, Live, #batch{vhost = VHost} = Batch, quorum) ->
    demand(undecided(Plan) ++ unhealthy()),
    unknown_default(Plan, Batch) ++ changed(Plan, Live, Batch) ++ missing(Plan, Live, Batch) ++ unknown_links(Plan, Live) ++ unfit_shovels(Live, Batch) ++
    unsynchronised(Batch) ++ no_room(Batch) ++ over_limit(Batch) ++
    [text("The ~s ~ts is not set in the vhost ~ts. Run the runbook's command for it.", [Kind, Name, VHost])
     || {Kind, {_, Name}, _} <- policies(at(interim, Batch), VHost) -- policies(Live, VHost)];
%% The way back must also be open to a cluster that has lost a node.
obstacles(Plan, Live, #batch{vhost = VHost} = Batch, classic) ->
    to_revert(changed(Plan, Live, Batch) ++ gone(Plan, Live, Batch)) ++ no_room(Batch) ++
    [text("The ~s ~ts in the vhost ~ts is no longer as it was, so the queues might not be mirrored. Set it again first.", [Kind, Name, VHost])
     || {Kind, {_, Name}, _} <- policies(at(today, Plan), VHost) -- policies(Live, VHost)].

to_replace(#batch{vhost = VHost, names = Names}, Type) -> Names -- [name(Q) || Q <- queues(VHost, Names), type(Q) =:= Type].

to_delete(#batch{vhost = VHost, names = Names}, Type) -> [Q || Q <- queues(VHost, Names), type(Q) =/= Type].

%% An exchange confirms and drops what it gets while a queue is missing, so nobody may be connected meanwhile.
close(#batch{vhost = VHost} = Batch) ->
    shovels(Batch, "Stopped", fun(Id, _) -> {stop_child, [Id]} end),
    ok = rabbit_vhost_limit:update_limit(VHost, <<"max-connections">>, 0, ?USER),
    [say("Closing what is still connected: ~ts", [Client]) || Client <- clients(connections(VHost))],
    await(fun() ->
                  Connections = connections(VHost),
                  each(fun(C) -> catch rabbit_connection_tracking:close_connections([C], <<"its queues are being moved">>, 0) end, Connections),
                  at_work(Batch, Connections)
          end).

at_work(#batch{vhost = VHost, held = Held}, Connections) ->
    [text("Still connected: ~ts.", [Client]) || Client <- clients(Connections)] ++
    [text("The channel ~ts is still open.", [Name])
     || [{vhost, Its}, {name, Name}] <- rabbit_channel:info_all([vhost, name]), Its =:= VHost] ++
    lists:append(each(fun(Q) -> [text("~ts still has a consumer.", [named(Q)]) || rabbit_amqqueue:consumers(Q) =/= []] end,
                      queues(VHost, Held))).

%% Any limit but 0 is not the move's own: the vhost is open already, and its operator may have set another since.
open(#batch{vhost = VHost} = Batch, Limit) ->
    ok = case {Limit, lists:keytake(<<"max-connections">>, 1, rabbit_vhost_limit:list(VHost))} of
             {null, {value, {_, 0}, []}} -> rabbit_vhost_limit:clear(VHost, ?USER);
             {null, {value, {_, 0}, Others}} -> rabbit_vhost_limit:set(VHost, Others, ?USER);
             {_, {value, {_, 0}, _}} -> rabbit_vhost_limit:update_limit(VHost, <<"max-connections">>, Limit, ?USER);
             _ -> ok
         end,
    shovels(Batch, "Started", fun(Id, Definition) -> {adjust, [Id, Definition]} end).

%% Unlike delete_shovel, this leaves each definition in the cluster: a plan does not hold its passwords.
shovels(Batch, Done, Call) ->
    Supervisor = rabbit_shovel_dyn_worker_sup_sup,
    [begin
         {Function, Arguments} = Call(Id, Definition),
         ok = erpc:call(Node, Supervisor, Function, Arguments),
         say("~s the shovel ~ts in the vhost ~ts.", [Done, Name, VHost])
     end || Node <- lists:sublist(nodes_with(Supervisor), 1), Shovel <- at(shovels, Batch), {VHost, Name} = Id <- [id(Shovel)],
            Definition <- [rabbit_runtime_parameters:value(VHost, <<"shovel">>, Name)], Definition =/= not_found].

replace(Plan, #batch{vhost = VHost} = Batch, Type, Limit) ->
    timed("Held ~b messages", fun() -> hold(Batch, 0, 100) end),
    demand(at_work(Batch, connections(VHost))),
    %% Until it was held, a message could still expire into a queue that is not. Only a batch that is whole can turn back.
    Risks = at_risk(Plan, Batch, Type),
    Risks =/= [] andalso gone(Plan, live(), Batch) =:= [] andalso
        begin
            return(Batch, Limit),
            demand(Risks ++ ["The messages are back in their queues, and the vhost is open again."])
        end,
    timed("Deleted ~b queues", fun() -> length(each(fun delete/1, to_delete(Batch, Type))) end),
    Wanted = case Type of quorum -> at(declare, Batch); classic -> at(today, Plan) end,
    timed("Declared and bound ~b queues", fun() -> restore(Batch, Type, Wanted) end),
    return(Batch, Limit),
    say("The queues of batch ~b are ~s queues, and the vhost ~ts is open.", [Batch#batch.number, Type, VHost]).

%% A message can expire into a queue that has just been emptied, so several rounds in a row must find nothing.
hold(_Batch, 3, _) -> 0;
hold(#batch{vhost = VHost, holding = Holding, held = Held} = Batch, Quiet, RoundsLeft) ->
    %% Its own expiration would end a message in the holding queue, which has no dead-letter exchange.
    Suspend = fun(Message) -> rename(ttl, held_ttl, Message) end,
    Counts = each_filled(fun(Q, Backlog) -> {Q, pump(Q, Backlog, queue(Holding, name(Q)), Suspend)} end, queues(VHost, Held)),
    demand([text("~ts keeps getting messages from inside the broker. End that, and run this command again.", [named(Q)])
            || RoundsLeft =< 0, {Q, Count} <- Counts, Count > 0]),
    case lists:sum([Count || {_, Count} <- Counts]) of
        0 -> hold(Batch, Quiet + 1, RoundsLeft - 1);
        Sum -> Sum + hold(Batch, 0, RoundsLeft - 1)
    end.

delete(Q) ->
    %% A quorum queue knows neither if-unused nor if-empty.
    IsClassic = type(Q) =:= classic,
    demand(undelivered(Q)),
    case element(1, backlog(Q)) =:= 0 andalso rabbit_amqqueue:delete(Q, IsClassic, IsClassic, ?USER) of
        {ok, _} -> await(fun() -> [text("~ts is still there.", [named(Q)]) || rabbit_amqqueue:exists(amqqueue:get_name(Q))] end);
        _ -> stop("~ts is not deleted, since it has a message or a consumer again. Run this command again.", [named(Q)])
    end.

restore(#batch{vhost = VHost, names = Names} = Batch, Type, Wanted) ->
    Missing = to_replace(Batch, Type),
    declare(VHost, Type, [Q || Q <- in(VHost, at(queues, Wanted)), lists:member(at(name, Q), Missing)]),
    demand([text("The queue ~ts is not a ~s queue. Run this command again.", [Name, Type]) || Name <- to_replace(Batch, Type)]),
    %% An auto-delete exchange goes with its last binding, and takes the bindings that lead to it along.
    Bindings = bindings(Wanted, Batch),
    Ends = [at(source, B) || B <- Bindings] ++ [at(destination, B) || B <- Bindings, at(destination_type, B) =:= <<"exchange">>],
    [rabbit_exchange:declare(rabbit_misc:r(VHost, exchange, at(name, X)), rabbit_exchange:check_type(at(type, X)), at(durable, X),
                             true, at(internal, X), rabbit_misc:to_amqp_table(at(arguments, X)), ?USER)
     || X <- in(VHost, at(exchanges, Wanted)), lists:member(at(name, X), Ends)],
    Bind = fun(B) ->
                   To = rabbit_misc:r(VHost, binary_to_existing_atom(at(destination_type, B)), at(destination, B)),
                   Binding = {binding, rabbit_misc:r(VHost, exchange, at(source, B)), at(routing_key, B), To,
                              rabbit_misc:to_amqp_table(at(arguments, B))},
                   Result = rabbit_binding:add(Binding, ?USER),
                   Result =:= ok orelse stop("~ts could not be added: ~0tp.", [binding_text(B), Result])
           end,
    Existing = lists:usort(rabbit_json:decode(iolist_to_binary(rabbit_json:encode(rabbit_definitions:list_bindings())))),
    lists:foreach(Bind, ordsets:subtract(Bindings, Existing)),
    length(Names).

%% A queue's leader is the node that declares it, unless its policy says otherwise, so the nodes take turns.
declare(VHost, Type, Queues) ->
    Nodes = rabbit_nodes:list_serving(),
    each(fun({Index, Q}) ->
                 Arguments = rabbit_misc:to_amqp_table((at(arguments, Q))#{<<"x-queue-type">> => atom_to_binary(Type)}),
                 Call = [rabbit_misc:r(VHost, queue, at(name, Q)), at(durable, Q), false, Arguments, none, ?USER],
                 case erpc:call(lists:nth(1 + Index rem length(Nodes), Nodes), rabbit_amqqueue, declare, Call) of
                     {Made, _} when Made =:= new; Made =:= existing -> ok;
                     Error -> stop("The queue ~ts could not be declared in the vhost ~ts: ~0tp.", [at(name, Q), VHost, Error])
                 end
         end, lists:enumerate(Queues)).

return(#batch{vhost = VHost, holding = Holding, held = Held} = Batch, Limit) ->
    enter(Batch, returning, Limit),
    Return = fun(Q, Backlog) ->
                     try pump(Q, Backlog, queue(VHost, name(Q)), fun(M) -> rename(held_ttl, ttl, M) end)
                     catch throw:{refused, Problem} -> {refused, Problem} end
             end,
    %% What a queue hands on must not overtake the messages that its target had before. A message can have its own expiration.
    Sources = [name(Q) || Q <- queues(VHost, Held), has(<<"dead-letter-exchange">>, Q)],
    Delays = [name(Q) || Q <- queues(VHost, Sources), has(<<"message-ttl">>, Q)],
    Began = erlang:monotonic_time(millisecond),
    Results = lists:append([each_filled(Return, queues(Holding, Names)) || Names <- [Held -- Sources, Sources -- Delays, Delays]]),
    took("Returned ~b messages", lists:sum([Count || Count <- Results, is_integer(Count)]), Began),
    %% Only its consumers can make room in a full queue.
    open(Batch, Limit),
    demand([[Problem, " The vhost is open: let consumers make room, or purge the rest if you do not need them. Then run this command again."]
            || {refused, Problem} <- Results]),
    enter(Batch, ready, null).

%% Messages

%% For the queues that have messages. The short ones together have no more on their way than the long ones do.
each_filled(Function, Queues) ->
    Filled = [Each || {_, {Count, _}} = Each <- each(fun(Q) -> {Q, backlog(Q)} end, Queues), Count > 0],
    {Short, Long} = lists:partition(fun({_, {_, Bytes}}) -> Bytes =< ?SHORT_BYTES end, Filled),
    Call = fun({Q, Backlog}) -> Function(Q, Backlog) end,
    each(Call, Short, ?SHORT_AT_ONCE) ++ each(Call, Long).

%% Hands each message on as the broker stores it, so it keeps its exchange, its routing keys and its record of deaths.
pump(From, {Count, Bytes}, To, Change) ->
    Window = max(1, min(?WINDOW_MESSAGES, ?WINDOW_BYTES * Count div max(1, Bytes))),
    Consumer = #{no_ack => false, channel_pid => self(), limiter_pid => none, limiter_active => false,
                 prefetch_count => Window, consumer_tag => ?USER, exclusive_consume => false, args => [],
                 ok_msg => undefined, acting_user => ?USER},
    {ok, Queues} = rabbit_queue_type:consume(From, Consumer, rabbit_queue_type:init()),
    pump(#pump{from = From, to = To, change = Change, queues = Queues, expected = Count, room = room(To)}).

pump(#pump{from = From, to = To, queues = Queues, sent = Sent, expected = Expected, pending = Pending, idle_ms = Idle} = Pump) ->
    Wait = case Idle =:= 0 andalso Sent >= Expected andalso map_size(Pending) =:= 0 of true -> 1; false -> 50 end,
    receive
        %% A full quorum queue only asks its senders to stop, and keeps what they still send.
        {'$gen_cast', {queue_event, _, {_, {machine, {queue_status, reject_publish}}}}} -> pump(Pump);
        {'$gen_cast', {queue_event, Name, Event}} ->
            case rabbit_queue_type:handle_event(Name, Event, Queues) of
                {ok, Next, Actions} -> pump(acts(Actions, Pump#pump{queues = Next, idle_ms = 0}));
                _ -> interrupted(From, To)
            end;
        {_Down, _, process, _, _} -> interrupted(From, To);
        _ -> pump(Pump)
    after Wait ->
        case map_size(Pending) =:= 0 andalso backlog(From) of
            {0, _} ->
                {ok, _} = rabbit_queue_type:cancel(From, ?USER, undefined, ?USER, Queues),
                give_back(Pump),
                Sent;
            {_, _} when Pump#pump.room =:= none -> refused(Pump);
            _ when Idle > ?PATIENCE_MS -> interrupted(From, To);
            _ -> pump(Pump#pump{idle_ms = Idle + Wait})
        end
    end.

refused(#pump{from = From, to = To}) ->
    throw({refused, text("~ts takes no more messages, and the rest stay in ~ts.", [named(To), lower(named(From))])}).

interrupted(From, To) ->
    stop("~ts or ~ts has failed, or does not answer. Run this command again.", [named(From), lower(named(To))]).

acts(Actions, Pump) -> lists:foldl(fun act/2, Pump, Actions).

act({deliver, _, _, Deliveries}, Pump) ->
    lists:foldl(fun forward/2, Pump, Deliveries);
act({settled, _, Numbers}, #pump{from = From, queues = Queues, pending = Pending} = Pump) ->
    case lists:sort(maps:values(maps:with(Numbers, Pending))) of
        % A confirm may settle nothing new, and a quorum queue's client fails on an empty list.
        [] ->
            Pump;
        Ids ->
            {ok, Next, Actions} = rabbit_queue_type:settle(amqqueue:get_name(From), complete, ?USER, Ids, Queues),
            acts(Actions, Pump#pump{queues = Next, pending = maps:without(Numbers, Pending)})
    end;
act({rejected, _, _}, Pump) ->
    refused(Pump);
act(_, Pump) ->
    Pump.

%% Duplicates can take a queue over its limit, and it would then drop its oldest messages.
forward({_, _, _, _, Message} = Delivery, #pump{room = Room} = Pump) ->
    case {Room, mc:size(Message)} of
        {{Count, Bytes}, {_, Size}} when Count > 0, Bytes >= Size -> send(Delivery, Pump#pump{room = {Count - 1, Bytes - Size}});
        {{_, _}, _} -> case borrow(Pump) of none -> Pump#pump{room = none}; Roomier -> forward(Delivery, Roomier) end;
        _ -> Pump
    end.

%% A queue that rejects publishes can be over its limit, so the next one must take more than it has room for.
%% A classic queue counts no message that is delivered, and drops none that comes back, as they all do if this process ends.
borrow(#pump{to = To, queues = Queues, room = {Count, Bytes}, sent = Sent, lent = Lent} = Pump) ->
    CanLend = type(To) =:= classic andalso lists:member(overflow(To), [<<"reject-publish">>, <<"reject-publish-dlx">>]),
    %% On its way to another node, the call could overtake the messages that were sent before it.
    CanLend andalso Sent > length(Lent) andalso
        await(fun() -> [text("~ts has not got its messages.", [named(To)]) || rabbit_amqqueue:info(To, [messages_ready]) =:= [{messages_ready, 0}]] end),
    case CanLend andalso rabbit_queue_type:dequeue(To, false, none, ?USER, Queues) of
        {ok, _, {_, _, Id, _, Message}, Next} ->
            Pump#pump{queues = Next, room = {Count + 1, Bytes + element(2, mc:size(Message))}, lent = [Id | Lent]};
        _ -> none
    end.

give_back(#pump{lent = []}) -> ok;
give_back(#pump{to = To, queues = Queues, lent = Lent}) ->
    {ok, _, _} = rabbit_queue_type:settle(amqqueue:get_name(To), requeue, ?USER, lists:reverse(Lent), Queues),
    await(fun() -> [text("~ts has not taken its messages back.", [named(To)])
                    || rabbit_amqqueue:consumers(To) =:= [], rabbit_amqqueue:info(To, [messages_unacknowledged]) =/= [{messages_unacknowledged, 0}]]
          end).

send({_, Pid, Id, _, Message}, #pump{from = From, to = To, change = Change, queues = Queues, sent = Sent, pending = Pending} = Pump) ->
    %% No alarm holds up a sender inside the broker.
    Sent rem ?WINDOW_MESSAGES =:= 0 andalso
        await(fun() -> [text("There is an alarm: ~0tp. End it, and run this command again.", [A]) || {A, _} <- rabbit_alarm:get_alarms()] end),
    type(From) =:= classic andalso rabbit_amqqueue:notify_sent(Pid, self()),
    {ok, Next, Actions} = rabbit_queue_type:deliver([To], Change(Message), #{correlation => Sent + 1}, Queues),
    acts(Actions, Pump#pump{queues = Next, sent = Sent + 1, pending = Pending#{Sent + 1 => Id}}).

%% A message from before 3.13 has no annotations.
rename(Old, New, Message) when element(1, Message) =:= basic_message ->
    rename(Old, New, mc_amqpl:from_basic_message(Message));
rename(Old, New, Message) ->
    case mc:take_annotation(Old, Message) of
        {undefined, _} -> Message;
        {Value, Without} -> mc:set_annotation(New, Value, Without)
    end.

%% Queues

%% The messages and their bytes, as the queue itself counts them now. The figures of list_queues can be 5 s old.
backlog(Q) ->
    case overview(Q) of
        #{messages := Count, message_bytes := Bytes} -> {Count, Bytes};
        #{num_ready_messages := Ready, num_checked_out := Out, enqueue_message_bytes := Bytes} -> {Ready + Out, Bytes}
    end.

overview(Q) ->
    case catch case type(Q) of
                   classic -> rabbit_amqqueue:info(Q, [messages, message_bytes]);
                   quorum -> ra:consistent_query(amqqueue:get_pid(Q), fun rabbit_fifo:overview/1, ?PATIENCE_MS)
               end of
        [{messages, Count}, _] = Figures when is_integer(Count) -> maps:from_list(Figures);
        {ok, Figures, _} -> Figures;
        _ -> stop("~ts does not answer.", [named(Q)])
    end.

%% How many more messages and bytes it can be sent, and neither drop nor refuse one.
room(Q) ->
    [Length, Size] = [lists:min([?ENDLESS | settings(Key, Q)]) || Key <- [<<"max-length">>, <<"max-length-bytes">>]],
    case {Length, Size} =:= {?ENDLESS, ?ENDLESS} orelse {type(Q), overflow(Q)} =:= {quorum, <<"reject-publish">>} of
        true -> {?ENDLESS, ?ENDLESS};
        false -> {Count, Bytes} = backlog(Q), {Length - Count, Size - Bytes}
    end.

%% A classic queue's argument beats its policy, and a quorum queue's policy beats its argument.
overflow(Q) ->
    case {settings(<<"overflow">>, Q), type(Q)} of
        {[], _} -> <<"drop-head">>;
        {Values, classic} -> hd(Values);
        {Values, _} -> lists:last(Values)
    end.

%% The value of its argument and then that of its policies, as far as it has them.
settings(Key, Q) ->
    [Value || {_, Value} <- [rabbit_misc:table_lookup(amqqueue:get_arguments(Q), <<"x-", Key/binary>>)]] ++
    [Value || Value <- [rabbit_policy:get(Key, Q)], Value =/= undefined].

has(Key, Q) -> settings(Key, Q) =/= [].

queues(VHost, Names) -> [Q || Name <- Names, {ok, Q} <- [rabbit_amqqueue:lookup(rabbit_misc:r(VHost, queue, Name))]].

queue(VHost, Name) ->
    case queues(VHost, [Name]) of
        [Q] -> Q;
        [] -> stop("The queue ~ts in the vhost ~ts is gone. Declare it, and run this command again.", [Name, VHost])
    end.

name(Q) -> element(4, amqqueue:get_name(Q)).

type(Q) -> maps:get(amqqueue:get_type(Q), #{rabbit_classic_queue => classic, rabbit_quorum_queue => quorum}, stream).

named(Q) -> text("The queue ~ts in the vhost ~ts", [name(Q), amqqueue:get_vhost(Q)]).

%% Plumbing

%% Runs the function for each item, in a process of its own. After a failure it starts no more, and lets the others end.
each(Function, Items) -> each(Function, Items, ?AT_ONCE).

each(Function, Items, AtOnce) -> each(Function, Items, AtOnce, 0, [], []).

each(Function, [Item | Items], AtOnce, Running, Results, []) when Running < AtOnce ->
    Parent = self(),
    spawn_link(fun() ->
                       Parent ! {?MODULE, try {ok, Function(Item)}
                                          catch throw:{stop, Problems} -> {stop, Problems};
                                                throw:{refused, Problem} -> {stop, [Problem]};
                                                _:Error:Stack -> {stop, [crashed(Error, Stack)]}
                                          end}
               end),
    each(Function, Items, AtOnce, Running + 1, Results, []);
each(_, _, _, 0, Results, Problems) ->
    demand(Problems),
    Results;
each(Function, Items, AtOnce, Running, Results, Problems) ->
    receive
        {?MODULE, {ok, Result}} -> each(Function, Items, AtOnce, Running - 1, [Result | Results], Problems);
        {?MODULE, {stop, More}} -> each(Function, Items, AtOnce, Running - 1, Results, Problems ++ More)
    end.

%% Repeats a check until it finds nothing.
await(Check) -> await(Check, erlang:monotonic_time(millisecond) + ?PATIENCE_MS).

await(Check, Deadline) ->
    case {Check(), erlang:monotonic_time(millisecond) < Deadline} of
        {[_ | _], true} -> timer:sleep(50), await(Check, Deadline);
        {Problems, _} -> demand(Problems)
    end.

demand([]) -> ok;
demand(Problems) -> throw({stop, lists:uniq(Problems)}).

stop(Format, Arguments) -> demand([text(Format, Arguments)]).

stale(Format, Arguments) -> text(Format ++ ". " ?PLAN_AGAIN, Arguments).

%% Once a move has begun, an export lacks the old queues, so no new plan can end it or undo it.
to_revert(Problems) ->
    [lists:flatten(string:replace(Problem, ?PLAN_AGAIN, "Put that back as it was, and keep this plan.", trailing)) || Problem <- Problems].

crashed(Error, [Place | _]) -> text("~0tP, in ~0tP. Run this command again.", [Error, 12, Place, 9]).

at_most(Problems) when length(Problems) =< ?MOST_NAMED -> Problems;
at_most(Problems) -> lists:sublist(Problems, ?MOST_NAMED) ++ [text("And ~b more.", [length(Problems) - ?MOST_NAMED])].

timed(Format, Work) ->
    Began = erlang:monotonic_time(millisecond),
    took(Format, Work(), Began).

took(Format, Count, Began) -> say(Format ++ " in ~.1f s.", [Count, (erlang:monotonic_time(millisecond) - Began) / 1000]).

text(Format, Arguments) -> lists:flatten(io_lib:format(Format, Arguments)).

lower("The" ++ Rest) -> "the" ++ Rest.

%% The work goes on when rabbitmqctl is gone.
say(Format, Arguments) ->
    _ = (catch io:put_chars([text(Format, Arguments), $\n])),
    ok.
