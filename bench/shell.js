import { PassThrough } from 'node:stream';
import { finished } from 'node:stream/promises';
import { NODE_FOLDER, onNode } from '../dist/features/audit/migration/runbook.js';

/** A shell in /tmp of a cluster's first node, as an operator would have. Its further words are $0, $1 and so on. */
export async function shellIn(docker, cluster) {
  const { cluster: name } = await cluster.status();
  const containers = await docker.listContainers();
  const { Id } = containers.find(({ Names }) => Names.some((each) => RegExp(`${name}.n1`).test(each)));
  const attempt = async (line, ...words) => {
    const Cmd = ['bash', '-c', line, ...words];
    const exec = await docker
      .getContainer(Id)
      .exec({ Cmd, WorkingDir: '/tmp', AttachStdout: true, AttachStderr: true });
    const stream = await exec.start({});
    let output = '';
    const sink = new PassThrough({ encoding: 'utf8' }).on('data', (text) => {
      output += text;
    });
    docker.modem.demuxStream(stream, sink, sink);
    await finished(stream, { writable: false });
    return { exitCode: (await exec.inspect()).ExitCode, output };
  };
  const sh = async (line, ...words) => {
    const { exitCode, output } = await attempt(line, ...words);
    if (exitCode !== 0) throw new Error(`exit code ${exitCode} of ${line}\n${output}`);
    return output;
  };
  const put = async (file, text) => {
    await sh(': > "$0"', file);
    for (const piece of text.match(/.{1,32000}/gsu)) await sh('printf %s "$1" >> "$0"', file, piece);
  };
  /** Puts a file of a plan where its runbook says. */
  const place = async (name, text) => {
    await sh('install -d -o rabbitmq -m 700 "$0"', NODE_FOLDER);
    await put(onNode(name), text);
  };
  return { attempt, sh, put, place };
}
