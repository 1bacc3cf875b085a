// How long a runbook stops the applications to move 260 queues, against what the broker needs to delete and declare them.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import amqp from 'amqplib';
import { execa } from 'execa';
import { commandLine } from '../dist/base/formatting.js';
import { waitFor } from '../dist/base/wait.js';
import { readRunbook } from '../dist/features/audit/migration/read-runbook.js';
import { onNode } from '../dist/features/audit/migration/runbook.js';
import { MESSAGE_BYTES } from '../dist/features/audit/rehearsal/sample.js';
import { startCluster } from '../dist/index.js';
import { quietProgress } from '../dist/library/quiet.js';
import { openEngine } from '../dist/runtime/docker/engine.js';
import { here, lab, ratio, scratch, timed } from './measure.js';
import { shellIn } from './shell.js';

const MESSAGES = 20;

/**
 * The floor, in seconds. It is timed inside the broker, on empty queues, so it has no tool's start and no message. It works
 * on 32 queues at a time, over all nodes, as a move does. `_1` is the vhost.
 */
const DELETE_AND_DECLARE = `
  {ok, Json} = file:read_file("${onNode('moves.json')}"),
  Lists = [D || #{<<"declare">> := D} <- maps:get(<<"batches">>, rabbit_json:decode(Json))],
  [Queues, Bindings] = [lists:append([maps:get(Key, D) || D <- Lists]) || Key <- [<<"queues">>, <<"bindings">>]],
  Queue = fun(Name) -> rabbit_misc:r(_1, queue, Name) end,
  Nodes = rabbit_nodes:list_running(),
  Each = fun(F) ->
    Lanes = maps:groups_from_list(fun({I, _}) -> I rem 32 end, lists:enumerate(Queues)),
    [normal = receive {'DOWN', Ref, _, _, Reason} -> Reason end
     || {_, Ref} <- [spawn_monitor(fun() -> lists:foreach(F, Lane) end) || Lane <- maps:values(Lanes)]] end,
  {Micros, _} = timer:tc(fun() ->
    Each(fun({_, #{<<"name">> := Name}}) ->
      {ok, Q} = rabbit_amqqueue:lookup(Queue(Name)), {ok, 0} = rabbit_amqqueue:delete(Q, true, true, <<"bench">>) end),
    Each(fun({I, #{<<"name">> := Name, <<"arguments">> := Args}}) ->
      {new, _} = erpc:call(lists:nth(1 + I rem 3, Nodes), rabbit_amqqueue, declare,
                           [Queue(Name), true, false, rabbit_misc:to_amqp_table(Args), none, <<"bench">>]) end),
    [ok = rabbit_binding:add({binding, rabbit_misc:r(_1, exchange, X), Key, Queue(Name), []}, <<"bench">>)
     || #{<<"source">> := X, <<"routing_key">> := Key, <<"destination">> := Name} <- Bindings] end),
  Micros / 1.0e6.`;

/** The vhost / of bench/definitions.js, which has 300 queues. */
async function production() {
  const all = JSON.parse((await execa(process.execPath, [here('definitions.js')])).stdout);
  const own = (list) => all[list].filter(({ vhost }) => vhost === '/');
  const lists = ['policies', 'exchanges', 'queues', 'bindings'].map((list) => [list, own(list)]);
  return { rabbitmq_version: all.rabbitmq_version, ...Object.fromEntries(lists) };
}

async function withChannel(cluster, work) {
  const connection = await amqp.connect(Object.assign(new URL(cluster.urls[0]), { pathname: '%2F' }).href);
  try {
    return await work(await connection.createConfirmChannel());
  } finally {
    await connection.close();
  }
}

/** Each side has a fresh cluster of three. */
async function onCluster(files, work) {
  const cluster = await startCluster({ nodes: 3, rabbitmq: '3.13.7' });
  try {
    const { sh, place } = await shellIn((await openEngine(await quietProgress({}))).docker, cluster);
    for (const [name, text] of Object.entries(files)) await place(name, text);
    await sh('rabbitmqctl import_definitions "$0"', onNode('production.json'));
    const imported = `{Done, _} = lists:partition(fun(Q) -> amqqueue:get_state(Q) =:= live end, rabbit_amqqueue:list()), {length(Done), length(rabbit_binding:list_explicit())}.`;
    const { queues, bindings } = JSON.parse(files['production.json']);
    // The tool returns before the import has ended.
    await sh(
      'until [ "$(rabbitmqctl eval "$0")" = "$1" ]; do :; done',
      imported,
      `{${queues.length},${bindings.length}}`,
    );
    return await work(sh, cluster);
  } finally {
    await cluster.dispose();
  }
}

/** The sum over the batches, from each stop of the applications to their start. */
async function byRunbook(sh, cluster, stages, names) {
  await withChannel(cluster, async (channel) => {
    for (const name of names)
      for (let n = 0; n < MESSAGES; n++) channel.sendToQueue(name, Buffer.alloc(MESSAGE_BYTES), { persistent: true });
    await channel.waitForConfirms();
  });
  let [stopped, isStopped] = [0, false];
  for (const action of stages.flatMap(({ actions }) => actions)) {
    if (action.kind !== 'command') isStopped = action.kind === 'stop';
    else {
      const { seconds, value } = await timed(() => sh(commandLine(action.words)));
      if (isStopped) stopped += seconds;
      if (isStopped) console.error(`${value.replace(/\s+/g, ' ')}(${seconds.toFixed(1)} s)`);
    }
  }
  // Retries expire from one queue into another, so the messages are counted as they are taken.
  await withChannel(cluster, async (channel) => {
    let count = 0;
    for (const name of names) await channel.consume(name, () => count++, { noAck: true });
    await waitFor(() => count === names.length * MESSAGES, { what: 'return of every message', ms: 60_000, every: 100 });
  });
  return stopped;
}

export async function outage() {
  const [file, waivers, dir] = ['production.json', 'waivers.yaml', 'plan'].map((name) => join(scratch, name));
  writeFileSync(file, JSON.stringify(await production()));
  const reason = 'A queue with priorities stays classic.';
  writeFileSync(
    waivers,
    JSON.stringify({ waivers: [{ finding: 'plan-needs-decision', name: 'unmirrored:*', reason }] }),
  );
  await lab('audit', file, '--upgrade-to', '4.3', '--fail-on', 'never', '--waivers', waivers, '--plan', dir);
  const read = (name) => readFileSync(join(dir, name), 'utf8');
  const files = {
    'production.json': readFileSync(file, 'utf8'),
    'moves.json': read('moves.json'),
    'move.erl': read('move.erl'),
  };
  const stages = readRunbook(read('runbook.md'), 'runbook.md').stages.filter(({ title }) => title.includes(': Move '));
  const names = JSON.parse(files['moves.json']).batches.flatMap(({ declare }) =>
    declare.queues.map(({ name }) => name),
  );

  const stopped = await onCluster(files, (sh, cluster) => byRunbook(sh, cluster, stages, names));
  const floor = await onCluster(files, async (sh) => Number(await sh('rabbitmqctl eval "$0" /', DELETE_AND_DECLARE)));
  const what = `applications stopped to move ${names.length} queues / deleting and declaring them`;
  return [ratio(what, [[stopped, floor]], 's', 'at most 2', (r) => r <= 2)];
}
