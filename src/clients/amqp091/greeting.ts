// Which node a connection reached. Behind a balancer, compose/compose.yaml has each node say so in `connection.start`.
import type { Endpoint } from '../../scenario/endpoint.js';
import { type Interposed, interpose } from '../interpose.js';
import { Fields, FrameReader } from './frames.js';

/** `fields` begins after the method's own number. */
export function nodeIn(fields: Fields): string | undefined {
  fields.skip(2);
  const { node } = new Fields(fields.longBytes()).entries();
  return typeof node === 'string' ? node : undefined;
}

/** rabbitmq-client does not hand the greeting over, so the lab's own clients hear it on the way. */
export function overhearNode(endpoint: Endpoint, heard: (node: string | undefined) => void): Promise<Interposed> {
  return interpose(endpoint, () => {
    let isGreeted = false;
    const frames = new FrameReader(false, (_type, _channel, payload) => {
      if (!isGreeted) heard(nodeIn(new Fields(payload.subarray(4))));
      isGreeted = true;
    });
    return {
      data(from, bytes) {
        try {
          if (from === 'broker' && !isGreeted) frames.push(bytes);
        } catch {
          // The client cannot read this either, and says why.
          isGreeted = true;
        }
      },
      closed() {},
    };
  });
}
