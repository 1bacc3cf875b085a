// The engine takes about 100 ms to start a command in a container, and a run asks its nodes dozens of short questions.
// So those go to shells that stay open.
import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import type Docker from 'dockerode';
import { commandLine } from '../../base/formatting.js';
import { withDeadline } from '../../base/wait.js';
import { type ExecOptions, type Exited, KILLED } from '../runtime.js';
import { dockerCall } from './engine.js';

/** A shell in a container, which runs one command at a time. It ends with the container, or when its socket closes. */
class Shell {
  isOpen = true;
  /** Ends each command's output. */
  readonly #mark = randomBytes(16).toString('hex');
  readonly #output = { stdout: '', stderr: '' };
  #onNews = (): void => {};

  constructor(
    container: Docker.Container,
    private readonly socket: Socket,
  ) {
    const sink = (name: 'stdout' | 'stderr'): PassThrough =>
      new PassThrough({ encoding: 'utf8' }).on('data', (text: string) => {
        this.#output[name] += text;
        this.#onNews();
      });
    container.modem.demuxStream(socket, sink('stdout'), sink('stderr'));
    for (const event of ['end', 'close', 'error']) socket.on(event, () => this.close());
    // Whoever waits for a command has a deadline, whose timer holds the process open.
    socket.unref();
  }

  run(command: readonly string[]): Promise<Exited> {
    const [output, mark] = [this.#output, this.#mark];
    Object.assign(output, { stdout: '', stderr: '' });
    this.socket.write(`${commandLine(command)} </dev/null; printf '${mark}%03d' $?; printf ${mark} >&2\n`);
    return new Promise((resolve) => {
      this.#onNews = (): void => {
        const { stdout, stderr } = output;
        const end = stdout.length - mark.length - 3;
        if (end >= 0 && stdout.startsWith(mark, end) && stderr.endsWith(mark))
          resolve({
            exitCode: Number(stdout.slice(-3)),
            stdout: stdout.slice(0, end),
            stderr: stderr.slice(0, -mark.length),
          });
        else if (!this.isOpen) resolve({ exitCode: KILLED, stdout: '', stderr: 'the container has ended' });
      };
    });
  }

  close(): void {
    this.isOpen = false;
    this.socket.destroy();
    this.#onNews();
  }
}

/** The shells of one container. A command that finds none idle gets a new one, so none waits for another. */
export class Shells {
  readonly #idle = new Map<string, Shell[]>();

  constructor(private readonly container: Docker.Container) {}

  async run(command: readonly string[], { user = 'root', ms, signal }: ExecOptions): Promise<Exited> {
    const idle = this.#idle.get(user)?.filter(({ isOpen }) => isOpen) ?? [];
    this.#idle.set(user, idle);
    const shell = idle.pop() ?? (await this.#open(user));
    try {
      const exited = await withDeadline(shell.run(command), { what: `end of ${command[0]}`, ms, signal });
      this.#idle.get(user)?.push(shell);
      return exited;
    } catch (error) {
      shell.close();
      throw error;
    }
  }

  async #open(user: string): Promise<Shell> {
    const options = { Cmd: ['sh'], User: user, AttachStdin: true, AttachStdout: true, AttachStderr: true };
    const created = await dockerCall('run sh', this.container.exec(options));
    const socket = await dockerCall('run sh', created.start({ hijack: true, stdin: true }));
    return new Shell(this.container, socket as Socket);
  }
}
