import { expect, onTestFinished, test } from 'vitest';
import { Session } from '../../src/clients/amqp091/session.js';
import { evaluate } from '../../src/cluster/evaluate.js';
import { examine } from '../../src/cluster/examine/examine.js';
import { connectionNames, depths, queueViews, unconfirmed } from '../../src/cluster/probes.js';
import { awaitReady } from '../../src/cluster/ready.js';
import { closeConnections } from '../../src/faults/broker.js';
import { quietProgress } from '../../src/library/quiet.js';
import { standUp } from '../../src/run/up.js';
import { checkOf, run, scenarioFile } from './lab.js';

/** Erlang that loads a module again with one function under another name, as a later RabbitMQ might have it. */
function renaming(module, name) {
  // An atom follows its length, which Erlang 28 writes into the upper half of the byte.
  const [from, to] = [name, `${name.slice(0, -1)}Z`].map((atom) => `<<Length, "${atom}">>`);
  return `{_, Stored, File} = code:get_object_code(${module}),
    {ok, _, Chunks} = beam_lib:all_chunks(Stored),
    {_, <<Count:32/signed, _/binary>>} = lists:keyfind("AtU8", 1, Chunks),
    Length = case Count < 0 of true -> ${name.length * 16}; false -> ${name.length} end,
    Renamed = [{Id, case Id of "AtU8" -> binary:replace(Data, ${from}, ${to}, [global]); _ -> Data end} || {Id, Data} <- Chunks],
    true = Renamed =/= Chunks,
    {ok, Beam} = beam_lib:build_module(Renamed),
    {module, _} = code:load_binary(${module}, File, Beam), ok`;
}

test('a node answers questions that overlap, and names the function that a probe misses', async () => {
  const progress = await quietProgress({});
  const { signal } = progress;
  const { cluster } = await standUp(
    { nodes: 1, plugins: ['rabbitmq_shovel'] },
    { image: undefined, keep: false },
    progress,
  );
  onTestFinished(() => cluster.remove());
  const [node] = cluster.nodes;
  const numbers = [1, 2, 3, 4];
  const asking = numbers.map((number) => evaluate(node, `timer:sleep(1500), ${number}`));
  expect(await Promise.all(asking)).toEqual(numbers);
  await expect(evaluate(node, '1 = length([])')).rejects.toThrow('n1 could not answer: error:{badmatch,0}');

  const session = await Session.open(cluster.endpoint(node), { name: 'test', vhost: '/', signal });
  onTestFinished(() => session.destroy('the test is over'));
  await session.declareQueue({ queue: 'q', durable: true, arguments: { 'x-queue-type': 'quorum' } });
  expect(await unconfirmed(node)).toMatchObject([{ count: 0 }]);
  // A stream cannot be counted, like a queue that another node leads.
  await session.declareQueue({ queue: 's', durable: true, arguments: { 'x-queue-type': 'stream' } });
  expect(await depths(node)).toMatchObject([{ name: 'q', deadLetters: 0 }]);

  // A member and a plugin that hang cost only their own answers.
  const shovel = `[{<<"src-uri">>, <<"amqp://">>}, {<<"src-queue">>, <<"q">>}, {<<"dest-uri">>, <<"amqp://">>}, {<<"dest-queue">>, <<"s">>}]`;
  await evaluate(node, `ok = rabbit_runtime_parameters:set(<<"/">>, <<"shovel">>, <<"out">>, ${shovel}, <<"lab">>)`);
  const hanging = `[rabbit_shovel_status, '%2F_q' | [Writer || {_, Writer, _, _} <- supervisor:which_children(osiris_server_sup)]]`;
  await evaluate(node, `[ok = sys:suspend(Each) || Each <- ${hanging}]`);
  const [{ nodes, groups, links }] = await examine(cluster, signal);
  await evaluate(node, `[ok = sys:resume(Each) || Each <- ${hanging}]`);
  expect(nodes).toMatchObject([{ state: 'running', sees: ['n1'] }]);
  expect(
    groups
      .filter(({ members: [own] }) => own.isBusy)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(['q', 's']);
  expect(links).toMatchObject([{ name: 'out', silentOn: ['n1'] }]);

  // Each of these calls is made where a process that is down is no error.
  await evaluate(node, renaming('ra', 'key_metrics'));
  for (const probe of [queueViews, depths]) await expect(probe(node)).rejects.toThrow('no function ra:key_metrics/1');
  await evaluate(node, renaming('rabbit_nodes', 'list_running'));
  await expect(awaitReady(cluster, signal, () => {})).rejects.toThrow(
    /^the RabbitMQ on n1 has no function rabbit_nodes:list_running\/0/,
  );
  await evaluate(node, renaming('rabbit_channel', 'info'));
  await expect(unconfirmed(node)).rejects.toThrow('no function rabbit_channel:info/2');
  await evaluate(node, 'code:delete(rabbit_reader), code:del_path(rabbit), ok');
  await expect(connectionNames(node)).rejects.toThrow('no function rabbit_reader:info/2');
  await expect(closeConnections(node)).rejects.toThrow('no function rabbit_reader:shutdown/2');
});

test('a probe that no longer fits ends the run, though its caller takes errors for silence', async () => {
  const steps = [
    { ctl: { node: 'n1', run: ['rabbitmqctl', 'eval', `${renaming('ra', 'member_overview').replace(/\s+/g, ' ')}.`] } },
    { expect: { depth: 'orders', is: 0, within: '10m' } },
  ];
  const queues = { orders: { type: 'quorum' } };
  const { exitCode, result } = await run(scenarioFile(JSON.stringify({ cluster: { nodes: 1 }, queues, steps })));
  expect(exitCode).toBe(3);
  expect(checkOf(result, 'run').detail).toContain('has no function ra:member_overview/2');
});
