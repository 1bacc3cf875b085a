name: old-clients-refused
question: Which clients that work on 3.13 does 4.3 turn away?
description: >-
  One that asks for frames of 4,096 bytes, as amqplib before 0.10.7 does, and one that attaches to an AMQP 1.0 address of
  version 1. The lab's own clients do neither, so the node runs the Erlang clients that its shovels use. Each is tried
  in the old way and in the new, and any other answer than the expected one ends the run.
when: { rabbitmq: ">=4.3" }
cluster: { nodes: 1, plugins: [rabbitmq_shovel] }
queues:
  orders: { type: quorum }
steps:
  - ctl:
      node: n1
      run:
        - rabbitmqctl
        - eval
        - |
          process_flag(trap_exit, true),
          [User, Word] = [iolist_to_binary(element(2, application:get_env(rabbit, Key))) || Key <- [default_user, default_pass]],
          Connect = fun(Bytes) ->
            {ok, Parameters} = amqp_uri:parse(lists:flatten(io_lib:format("amqp://~s@localhost?frame_max=~s", [[User, $:, Word], Bytes]))),
            case catch amqp_connection:start(Parameters) of
              {ok, Connection} -> amqp_connection:close(Connection), connected;
              _ -> refused end
          end,
          Attach = fun(Address) ->
            {ok, Connection} = amqp10_client:open_connection(
              #{address => "localhost", port => 5672, sasl => {plain, User, Word}}),
            {ok, Session} = amqp10_client:begin_session_sync(Connection),
            {ok, Link} = amqp10_client:attach_sender_link(Session, Address, Address),
            Answer = receive
              {amqp10_event, {link, Link, credited}} -> attached;
              {amqp10_event, {link, Link, {detached, _}}} -> refused;
              {amqp10_event, {session, Session, {ended, _}}} -> refused
            after 20000 -> silent end,
            amqp10_client:close_connection(Connection),
            Answer
          end,
          [refused, connected] = [Connect(Bytes) || Bytes <- ["4096", "8192"]],
          [refused, attached] = [Attach(Address) || Address <- [<<"/amq/queue/orders">>, <<"/queues/orders">>]].
  - publish: { to: orders, count: 10 }
