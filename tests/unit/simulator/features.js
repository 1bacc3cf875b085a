/** What really happened in a case, by name, so that a test can demand that each thing was tried. */
export function featuresOf({ run, truth }) {
  const { stays, queues } = run.broker;
  const features = new Set([...truth.losses].map((end) => `loss: ${end}`));
  const note = (name, isSo) => isSo && features.add(name);
  const sources = new Map([...queues.keys()].map((label) => [label, new Set()]));
  for (const { queue, copy, came, previous, deaths, replies, end } of stays) {
    const isDeadLetter = came !== undefined && came !== 'shovelled';
    const said = replies.map(({ reply }) => reply);
    if (came !== 'shovelled') sources.get(queue).add(previous?.queue);
    note(`move: ${came}`, came);
    note('move: expiration', came === 'expired' && previous.expiration);
    note('chain', isDeadLetter && deaths.length > 1 && deaths[0].queue !== queue);
    note('cycle', replies.length > 0 && deaths.some((death) => death.queue === queue));
    const isHeaderReplaced = isDeadLetter && previous.came === 'shovelled' && previous.header;
    note('x-death replaced after a shovel', isHeaderReplaced && replies.length > 0);
    const { type, segmentBytes, ttl, maxBytes } = queues.get(queue);
    note(`stream: ${end}`, type === 'stream' && end !== 'acked');
    note('stream: a loss that retention cannot explain', segmentBytes > 1e6 && (ttl || maxBytes) && end !== 'acked');
    note('fan-out', Object.keys(copy.message.copies).length > 1);
    note('unnamed queue', !copy.message.to.includes(copy.origin));
    note('lost ack', said.slice(0, -1).includes('ack'));
    note('lost reject', said.includes('reject') && end !== 'rejected');
    note(
      'lost confirm',
      copy.message.tries.every(({ answer }) => answer === undefined),
    );
  }
  for (const from of sources.values()) {
    const isPublishedTo = from.delete(undefined);
    note('shared dead-letter queue', from.size > 1);
    note('dead-letter queue that is published to', isPublishedTo && from.size > 0);
  }
  for (const { tries } of run.publishers.flatMap(({ messages }) => messages)) {
    note('retry', tries.length > 1);
    for (const { answer } of tries) note(`answer: ${answer}`, answer);
  }
  for (const account of Object.values(truth.accounts))
    for (const key of ['dropped', 'strayed', 'duplicated', 'recovered']) note(key, account[key] > 0);
  let hasFault = false;
  for (const item of run.script) {
    const fault = ['kill', 'restart', 'disconnect'].find((verb) => verb in item);
    note(`fault: ${fault}`, fault);
    hasFault ||= fault !== undefined;
    note(`${item.plant} ${hasFault ? 'after a' : 'with no'} fault`, ['stall', 'outage'].includes(item.plant));
  }
  note(`queues: ${queues.size}`, true);
  note(`nodes: ${run.broker.nodes.length}`, true);
  return features;
}
