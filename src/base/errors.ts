/** The input or the command line is wrong, and nothing was started. Exit code 2. */
export class UsageError extends Error {
  override name = 'UsageError';
}

/** The machine, the engine or a broker would not let the experiment go on. Exit code 3. */
export class EnvironmentError extends Error {
  override name = 'EnvironmentError';
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const message = error.message.trim() || codeOf(error) || error.name;
  return error instanceof TypeError && error.cause ? `${message}: ${messageOf(error.cause)}` : message;
}

/** The `code` of a system or AMQP error, such as `ENOENT` or `NOT_FOUND`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  ENOTDIR: 'a part of that path is a file',
  ELOOP: 'its symbolic links form a loop',
  EACCES: 'permission is denied',
  ENAMETOOLONG: 'the name is too long',
};

/** What is wrong with a path, for a sentence that has named it. */
export function causeOf(error: unknown): string {
  return CAUSES[codeOf(error) ?? ''] ?? messageOf(error);
}

/** Does something with a path of the user's, and takes the system's refusal for bad input. */
export function atPath<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw codeOf(error) === undefined ? error : new UsageError(`${path}: cannot be read: ${causeOf(error)}`);
  }
}
