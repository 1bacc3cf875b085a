/**
 * One to five queues, whose labels begin with `prefix`. Dead letters and shovels lead to later queues, but for one retry
 * cycle. Returns the scenario's keys, and the shovels that its steps may start.
 */
export function drawTopology(dice, { prefix, nodes }) {
  const labels = [...'abcde'].slice(0, dice.pick([1, 2, 2, 3, 3, 3, 4, 4, 5])).map((letter) => prefix + letter);
  const queues = Object.fromEntries(labels.map((label) => [label, drawQueue(dice, nodes)]));
  const after = (index) => labels.slice(index + 1);
  const cycle = labels.length > 1 && dice.chance(0.2) ? dice.between(2, Math.min(3, labels.length)) : 0;
  const shovels = [];
  for (const [index, label] of labels.entries()) {
    if (index < cycle) queues[label].deadLetter = labels[(index + 1) % cycle];
    else if (after(index).length > 0 && dice.chance(0.65))
      queues[label].deadLetter = dice.chance(0.3) ? labels.at(-1) : dice.pick(after(index));
    const targets = after(Math.max(index, cycle - 1)).filter((target) => !queues[target].arguments['x-overflow']);
    if (targets.length > 0 && dice.chance(0.12)) shovels.push({ from: label, to: dice.pick(targets) });
  }
  for (const queue of Object.values(queues)) drawLimits(dice, queue);

  const bound = labels.filter(() => dice.chance(0.7));
  const exchange = `${prefix}fan`;
  const fanOut = bound.length > 1 && {
    exchanges: { [exchange]: { type: 'fanout' } },
    bindings: bound.map((queue) => ({ exchange, queue })),
  };
  const cluster = { nodes, ...(shovels.length > 0 && { plugins: ['rabbitmq_shovel'] }) };
  return { topology: { cluster, queues, ...fanOut }, shovels };
}

/** Makes streams of some queues that pass nothing on. Most have a retention, and segments small enough for it to act. */
export function drawStreams(dice, { queues, bindings = [] }, shovels) {
  for (const [label, queue] of Object.entries(queues)) {
    if (queue.deadLetter || shovels.some(({ from }) => from === label) || !dice.chance(0.3)) continue;
    // The lab does not rely on a stream to show a message's past, so copies that meet in one cannot be counted.
    const isFed = [
      ...Object.values(queues).map(({ deadLetter }) => deadLetter),
      ...shovels.map(({ to }) => to),
    ].includes(label);
    if (isFed && bindings.length > 0) continue;
    queue.type = 'stream';
    queue.arguments = {
      ...(dice.chance(0.4) && { 'x-max-length-bytes': dice.pick([1000, 4000, 100_000]) }),
      ...(dice.chance(0.6) && { 'x-max-age': dice.pick(['1s', '1s', '60s']) }),
      ...(dice.chance(0.6) && { 'x-stream-max-segment-size-bytes': dice.pick([1000, 3000]) }),
    };
  }
}

function drawQueue(dice, nodes) {
  const type = dice.pick(['quorum', 'classic']);
  const full = dice.chance(0.1) && { 'x-max-length': dice.between(2, 12), 'x-overflow': 'reject-publish' };
  return { type, node: `n${dice.between(1, nodes)}`, arguments: { ...full } };
}

/** A limit with nowhere to send its dead letters leaves little to judge, so it is drawn less often. */
function drawLimits(dice, { type, deadLetter, arguments: args }) {
  const share = deadLetter ? 0.25 : 0.04;
  if (dice.chance(share)) args['x-message-ttl'] = dice.pick([100, 300, 1000, 60_000]);
  if (dice.chance(share / 2)) args['x-max-length'] ??= dice.between(1, 8);
  if (type === 'quorum' && dice.chance(0.25)) args['x-delivery-limit'] = dice.between(1, 3);
}
