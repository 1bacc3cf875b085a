// Where a broker gets its Erlang cookie. With none, it makes up its own, and no other node can join it.
import type { Place } from '../../base/place.js';
import { type Part, type Stated, unreadable } from './parts.js';

const FILES = {
  official: '/var/lib/rabbitmq/.erlang.cookie',
  bitnami: '/opt/bitnami/rabbitmq/.rabbitmq/.erlang.cookie',
} as const;

/** A variable, or else a file. Values are secrets, so they are only compared. */
export type Cookie =
  /** Undefined if it comes from something that is not among the files. */
  | { readonly from: 'variable'; readonly value: string | undefined }
  /** Erlang reads its own file, and Bitnami's entry point copies one that a variable names. */
  | { readonly from: 'own file' | 'named file'; readonly path: string };

/** The first that the broker takes. It passes over an empty variable. */
export function cookieOf(
  environment: ReadonlyMap<string, Stated<string | undefined>>,
  maker: keyof typeof FILES,
  mounts: readonly { readonly target: string }[],
): Cookie {
  const variable = (name: string): Cookie | undefined => {
    const found = environment.get(name);
    return found && found.value !== '' ? { from: 'variable', value: found.value } : undefined;
  };
  const [argument] = ['SERVER_ERL', 'SERVER_ADDITIONAL_ERL', 'SERVER_START'].flatMap(
    (name) => /-setcookie +([^\s-]\S*)/.exec(environment.get(`RABBITMQ_${name}_ARGS`)?.value ?? '')?.[1] ?? [],
  );
  const given = variable('RABBITMQ_ERLANG_COOKIE') ?? variable('ERLANG_COOKIE');
  if (given) return given;
  if (argument) return { from: 'variable', value: argument };
  const own: Cookie = { from: 'own file', path: FILES[maker] };
  // Bitnami's entry point writes its cookie only where there is no file.
  if (maker === 'official' || mounts.some(({ target }) => target === FILES.bitnami)) return own;
  const path = environment.get('RABBITMQ_ERL_COOKIE_FILE')?.value;
  return path ? { from: 'named file', path } : (variable('RABBITMQ_ERL_COOKIE') ?? own);
}

/** Erlang reads a cookie as one line of printable ASCII, and makes an atom of it. */
export function doubtsOfCookie(value: string | undefined, at: Place): Part[] {
  const cause =
    'Erlang takes only a cookie of at most 255 printable ASCII characters: correct it (under "data", a Secret has it in base64)';
  return /^[ -~]{0,255}$/.test(value?.trim() ?? '') ? [] : [unreadable(at, cause)];
}
