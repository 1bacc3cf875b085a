// Each client, at a server on loopback that greets it and then sends nonsense, or goes away.
import { once } from 'node:events';
import { createServer } from 'node:net';
import rhea from 'rhea';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Amqp10Session as Amqp10 } from '../../../src/clients/amqp10/session.js';
import { Session as Amqp091 } from '../../../src/clients/amqp091/session.js';
import { MqttSession as Mqtt } from '../../../src/clients/mqtt/session.js';
import { dial } from '../../../src/clients/stream/connection.js';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const OPTIONS = { name: 'test', vhost: '/' };

/** Answers each of the client's requests, which it knows by these bytes. */
const answering = (answers) => (socket) =>
  socket.on('data', (data) => {
    if (answers[0] && data.includes(hex(answers[0][0]))) socket.write(hex(answers.shift()[1]));
  });

const CLIENTS = {
  amqp091: {
    greet: () =>
      answering([
        ['414d5150', '01 0000 0000001c 000a000a 0009 00000000 00000005 504c41494e 00000005 656e5f5553 ce'],
        ['000a000b', '01 0000 0000000c 000a001e 07ff 00020000 003c ce'],
        ['000a0028', '01 0000 00000005 000a0029 00 ce'],
        ['0014000a', '01 0001 00000008 0014000b 00000000 ce'],
      ]),
    open: (endpoint) => Amqp091.open(endpoint, OPTIONS),
    nonsense: '01 0001 00000004 00ff00ff ce',
  },
  amqp10: {
    greet: () => (socket) => {
      const container = rhea.create_container().on('disconnected', () => {});
      container.sasl_server_mechanisms.enable_plain(() => true);
      container.create_connection({ reconnect: false }).accept(socket);
    },
    open: (endpoint) => Amqp10.open(endpoint, OPTIONS),
    nonsense: '0000000a 02 00 0000 ffff',
  },
  mqtt: {
    greet: () => answering([['4d515454', '20 03 00 00 00']]),
    open: (endpoint) => Mqtt.open(endpoint, OPTIONS),
    nonsense: '36 00',
  },
  stream: {
    greet: () => (socket) => socket.resume(),
    open(endpoint) {
      const session = {};
      session.ended = new Promise((resolve) => {
        const onEnd = (reason, isOwnError) => {
          cut();
          session.isOwnError = isOwnError;
          resolve(reason);
        };
        const { cut, opened } = dial(endpoint, OPTIONS, { onChunk() {}, onEnd });
        opened.catch(() => {});
      });
      return session;
    },
    nonsense: '00000006 0008 0001 00 50',
  },
};

describe.each(Object.entries(CLIENTS))('%s', (_, { greet, open, nonsense }) => {
  test.each([
    ['nonsense', (socket) => socket.write(hex(nonsense)), true],
    ['a reset', (socket) => socket.resetAndDestroy(), false],
    ['an end', (socket) => socket.end(), false],
  ])('knows whether %s is an error of its own', async (_, act, isOwnError) => {
    const server = createServer((socket) => greet()(socket.on('error', () => {}))).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const endpoint = { name: 'n1', host: '127.0.0.1', port: server.address().port, username: 'u', password: 'p' };
    const [[socket], session] = await Promise.all([once(server, 'connection'), open(endpoint)]);
    act(socket);
    await session.ended;
    expect(session.isOwnError).toBe(isOwnError);
  });
});
