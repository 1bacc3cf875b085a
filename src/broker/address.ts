/** Where a client reaches one node. The lab only ever talks to this machine's loopback. */
export interface Address {
  readonly node: string;
  readonly amqpPort: number;
  readonly managementPort: number;
  readonly username: string;
  readonly password: string;
}

export const LOOPBACK = '127.0.0.1';
