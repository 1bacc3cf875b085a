// One round of the damage table: the nodes are killed, damaged and started once, for one or more cells.
import { setTimeout as sleep } from 'node:timers/promises';
import { ACKED, ackFirst, declare, IN_SEGMENT, publish, read, remove, SENT } from './clients.js';

const BOOT_MS = 60_000;
/** As long as the check `health` gives a member that is down. */
const SETTLE_MS = 20_000;
const CONTROL = 'undamaged';

/** n1 is never damaged. */
export const victimsOf = ({ where }) => (where === 'majority' ? ['n2', 'n3'] : ['n3']);
const leaderOf = ({ where }) => (where === 'follower' ? 'n1' : 'n3');
const queueOf = ({ file, how, where }) => `${file}-${how}-${where}`;
const erlangList = (words) => `[${words.map((word) => `'${word}'`).join(', ')}]`;
const serverOf = (queue) => `%2F_${queue}`;

/** Its files are shared by all queues. */
export const hitsNode = ({ file }) => file === 'wal' || file === 'metadata';

async function ctl(cluster, ...command) {
  const { exitCode, stdout, stderr } = await cluster.ctl('n1', ...command);
  if (exitCode !== 0) throw new Error(`${command.slice(0, 2).join(' ')}: ${(stderr || stdout).trim().slice(0, 300)}`);
  return stdout.trim();
}

const evaluate = (cluster, expression) => ctl(cluster, 'rabbitmqctl', 'eval', expression);

/** The status once it is as wanted, or when the time is over. */
async function statusOnce(cluster, isWanted, ms) {
  const until = performance.now() + ms;
  for (;;) {
    const status = await cluster.status();
    if (isWanted(status) || performance.now() > until) return status;
    await sleep(1000);
  }
}

const settled = (cluster, ms = SETTLE_MS) => statusOnce(cluster, ({ isWhole }) => isWhole, ms);

async function requireWhole(cluster) {
  const { isWhole, health } = await settled(cluster, BOOT_MS);
  if (!isWhole) throw new Error(`the cluster is not whole before the damage: ${health[0]?.detail}`);
}

const UNTIL = `Until = fun Again(Holds, Tries) ->
  case Holds() of true -> ok; false when Tries > 0 -> timer:sleep(50), Again(Holds, Tries - 1); false -> error(too_late) end end,
  Nodes = [node() | nodes()],
  Files = fun(Node, Pattern) -> erpc:call(Node, filelib, wildcard, [erpc:call(Node, rabbit, data_dir, []) ++ Pattern]) end`;

const lead = (server, node) => `Until(fun() ->
  catch ra:transfer_leadership({${server}, node()}, {${server}, 'rabbit@${node}'}),
  element(3, ra:members({${server}, node()})) =:= {${server}, 'rabbit@${node}'} end, 200)`;

/** Each queue ends with acked and waiting messages in a segment, and further ones in the write-ahead log. */
async function prepare(cluster, cells, queues) {
  const urlOf = (node) => cluster.nodes.find((each) => each.node === node).amqp;
  const [url] = cluster.urls;
  for (const cell of cells) await declare(urlOf(leaderOf(cell)), queueOf(cell));
  if (queues.includes(CONTROL)) await declare(url, CONTROL);
  await publish(url, queues, 0, IN_SEGMENT);
  await Promise.all(queues.map((queue) => ackFirst(url, queue)));
  await requireWhole(cluster);
  const [first] = cells;
  const snapshots = `[ra:cast_aux_command({Server, Node}, force_checkpoint) || Server <- ${erlangList(queues.map(serverOf))}, Node <- Nodes],
    [Until(fun() -> length(Files(Node, "/quorum/*/*/snapshots/*/snapshot.dat")) >= ${queues.length} end, 200) || Node <- Nodes]`;
  await evaluate(
    cluster,
    `${UNTIL}, ${first.file === 'snapshot' ? snapshots : 'ok'},
    [begin Old = Files(Node, "/*/*/*.wal"),
      [erpc:call(Node, ra_log_wal, force_roll_over, [Log]) || Log <- [ra_log_wal, ra_coordination_log_wal]],
      Until(fun() -> Old -- Files(Node, "/*/*/*.wal") =:= Old end, 200) end || Node <- Nodes],
    ${lead('rabbitmq_metadata', first.file === 'metadata' ? leaderOf(first) : 'n1')},
    [[ok = erpc:call(Node, dets, sync, [Table]) || Table <- erpc:call(Node, dets, all, [])] || Node <- Nodes], ok.`,
  );
  await publish(url, queues, IN_SEGMENT, SENT);
  await requireWhole(cluster);
  for (const cell of cells)
    if ((await cluster.leader(queueOf(cell))) !== leaderOf(cell))
      throw new Error(`${queueOf(cell)} has another leader`);
}

/** Gives the status once each node serves or has exited, and the broker's words if one has. */
async function boot(cluster, nodes, start = () => cluster.start(...nodes)) {
  const until = performance.now() + BOOT_MS;
  const starting = start().then(
    () => undefined,
    ({ message }) => message,
  );
  const error = await Promise.race([starting, sleep(BOOT_MS, undefined, { ref: false })]);
  const isOver = (status) => status.nodes.every(({ state, answers }) => answers || state !== 'running');
  return { error, ...(await statusOnce(cluster, isOver, until - performance.now())) };
}

const findingsOf = ({ health }, queue) => health.filter((each) => each.queue === queue || each.queue === null);
const absentIn = ({ nodes }) => nodes.filter(({ answers }) => !answers).map(({ node }) => node);

/** Those of the victims on which the queue's member is broken. */
function brokenMembers(status, queue, victims) {
  const own = status.health.filter((each) => each.queue === queue);
  return own.some(({ id }) => id === 'no-leader')
    ? victims
    : victims.filter((node) => own.some((each) => each.node === node));
}

async function addMembers(cluster, queue, nodes) {
  for (const node of nodes) await ctl(cluster, 'rabbitmq-queues', 'add_member', queue, `rabbit@${node}`);
}

const hasLeader = ({ queues }, queue) => queues.some(({ name, hasMajority }) => name === queue && hasMajority);

/** The mildest first. Each is tried only where it applies, and only on a queue that those before it left broken. */
const REPAIRS = [
  {
    name: 'replace the member',
    applies: (status, queue) => absentIn(status).length === 0 && hasLeader(status, queue),
    ofMembers: true,
    async run(cluster, status, queue, victims) {
      for (const node of brokenMembers(status, queue, victims)) {
        await ctl(cluster, 'rabbitmq-queues', 'delete_member', queue, `rabbit@${node}`);
        await addMembers(cluster, queue, [node]);
      }
    },
  },
  {
    name: 'shrink to the sound member',
    applies: (status) => absentIn(status).length === 0,
    ofMembers: true,
    async run(cluster, _, queue, victims) {
      const others = ['n2', 'n3'];
      await evaluate(
        cluster,
        `ok = rabbit_quorum_queue:force_shrink_member_to_current_member(<<"/">>, <<"${queue}">>),
        [catch ra:force_delete_server(quorum_queues, {'${serverOf(queue)}', Node}) || Node <- nodes()], ok.`,
      );
      await addMembers(cluster, queue, new Set([...victims, ...others]));
    },
  },
  {
    name: 'wipe the members',
    applies: (_, __, { file }) => file !== 'metadata',
    // Two empty members that start together could elect each other.
    async run(cluster, status, _, victims) {
      for (const node of victims) {
        if (status.nodes.some((each) => each.node === node && each.state === 'running')) await cluster.kill(node);
      }
      for (const node of victims) {
        await cluster.fault({ wipeMember: { node } });
        await boot(cluster, [node]);
        const isLevel = (now) => now.health.every((each) => each.node !== node && each.id !== 'no-leader');
        await statusOnce(cluster, isLevel, SETTLE_MS);
      }
    },
  },
  {
    name: 'replace the node',
    applies: () => true,
    async run(cluster, _, __, victims) {
      await cluster.fault({ destroy: victims });
      if (victims.length === 1) await ctl(cluster, 'rabbitmqctl', 'forget_cluster_node', `rabbit@${victims[0]}`);
      else {
        await ctl(cluster, 'rabbitmqctl', 'force_standalone_khepri_boot');
        await evaluate(cluster, 'rabbit_quorum_queue:force_all_queues_shrink_member_to_current_member().');
      }
      await boot(cluster, victims, () => cluster.fault({ recreate: { node: victims, volume: 'new' } }));
      for (const node of victims) await ctl(cluster, 'rabbitmq-queues', 'grow', `rabbit@${node}`, 'all');
    },
  },
];

/** Fills in each cell's `repair`, which is null if nothing helped. */
async function repair(cluster, cells, found, note) {
  let status = found;
  const isBroken = (cell) => findingsOf(status, queueOf(cell)).length + absentIn(status).length > 0;
  for (const cell of cells) cell.repair = isBroken(cell) ? null : 'none needed';
  for (const { name, applies, ofMembers, run } of REPAIRS) {
    const isOfMembers = (cell) =>
      findingsOf(status, queueOf(cell)).every(({ queue, id }) => queue !== null || id === 'supervisor-gave-up');
    const due = cells.filter(
      (cell) => isBroken(cell) && applies(status, queueOf(cell), cell) && (!ofMembers || isOfMembers(cell)),
    );
    if (due.length === 0) continue;
    note(`${name}: ${due.map(queueOf).join(', ')}`);
    for (const cell of ofMembers ? due : due.slice(0, 1))
      await run(cluster, status, queueOf(cell), victimsOf(cell)).catch(({ message }) => note(message));
    status = await settled(cluster);
    for (const cell of due) cell.repair = isBroken(cell) ? null : name;
  }
  return status;
}

/**
 * Returns what was seen of each cell, and whether the cluster is fit for another round. `isConfounded` says that damage
 * to the files of single queues has spread, so that those cells must be measured one by one.
 */
export async function runRound(cluster, wanted, note) {
  const cells = wanted.map((cell) => ({ ...cell }));
  const [first] = cells;
  const victims = victimsOf(first);
  const hasControl = !hitsNode(first) && cells.length > 1;
  const queues = [...cells.map(queueOf), ...(hasControl ? [CONTROL] : [])];
  const [sound, , damaged] = cluster.urls;
  await prepare(cluster, cells, queues);

  await cluster.kill(...victims);
  for (const cell of cells) {
    const corrupt = { node: victims, file: cell.file, how: cell.how, ...(!hitsNode(cell) && { queue: queueOf(cell) }) };
    cell.damage = hitsNode(cell) && cell !== first ? first.damage : (await cluster.fault({ corrupt })).proof;
  }
  note(`starting ${victims.join(' and ')}`);
  const booted = await boot(cluster, victims);
  const absent = absentIn(booted);
  let status = absent.length > 0 ? booted : await settled(cluster);
  if (hasControl && (absent.length > 0 || status.health.some(({ queue }) => queue === CONTROL)))
    return { cells: [], isConfounded: true };

  // A damaged member that seems well does the most harm as the leader.
  const seemWell = cells.filter((cell) => absent.length === 0 && findingsOf(status, queueOf(cell)).length === 0);
  if (seemWell.length > 0)
    await evaluate(
      cluster,
      `${UNTIL}, ${seemWell.map((cell) => `catch ${lead(`'${serverOf(queueOf(cell))}'`, 'n3')}`).join(', ')}, ok.`,
    );
  await Promise.all(
    cells.map(async (cell) => {
      const queue = queueOf(cell);
      cell.boots = victims.map((node) =>
        absent.includes(node)
          ? booted.nodes.find((each) => each.node === node).state === 'down'
            ? 'exits'
            : 'hangs'
          : 'yes',
      );
      cell.bootError = booted.error;
      cell.confirms = await publish(sound, [queue], SENT, SENT + 1).then(
        () => true,
        () => false,
      );
      cell.onSound = await read(sound, queue);
      if (!absent.includes('n3')) cell.onDamaged = await read(damaged, queue);
    }),
  );
  status = await statusOnce(
    cluster,
    (now) => seemWell.every((cell) => findingsOf(now, queueOf(cell)).length === 0),
    SETTLE_MS,
  );
  for (const cell of cells)
    cell.findings = findingsOf(status, queueOf(cell)).map(({ id, node, detail }) => ({ id, node, detail }));

  const { isWhole, queues: counted } = await repair(cluster, cells, status, note);
  await Promise.all(
    cells.map(async (cell) => {
      // Each member delivers its own copy to the consumers on its node.
      cell.afterRepair = [];
      for (const url of cluster.urls) cell.afterRepair.push(await read(url, queueOf(cell)));
      cell.owed = SENT - ACKED;
      cell.counted = counted.find(({ name }) => name === queueOf(cell))?.messages ?? null;
    }),
  );
  // Damage to the metadata that has not shown yet would be left for the next round.
  const isFit = isWhole && (first.file !== 'metadata' || first.repair === 'replace the node');
  if (isFit) await Promise.all(queues.map((queue) => remove(sound, queue)));
  return { cells, isFit };
}
