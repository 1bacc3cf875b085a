// The files and variables by which common runtimes come to trust the lab's authority, beside those that they trust anyway.
import { createHash, X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { readText, statOf } from '../base/text-file.js';

const PEM = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const MOST_MEGABYTES = 1;
/** It guards only the store's checksum, and is the one that every JDK ships with. */
const STORE_PASSWORD = 'changeit';
const FILES = { authority: 'quorum-lab-ca.pem', bundle: 'quorum-lab-bundle.pem', store: 'quorum-lab-trust.jks' };

function integer(value: number, bytes: 2 | 4): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeUIntBE(value, 0, bytes);
  return buffer;
}

/** A trust store in the JKS format, which every version of Java reads. */
function javaStore(certificates: readonly string[]): Buffer {
  const text = (each: string): Buffer[] => [integer(each.length, 2), Buffer.from(each)];
  const entries = certificates.flatMap((pem, index) => {
    const { raw } = new X509Certificate(pem);
    return [integer(2, 4), ...text(`ca-${index}`), Buffer.alloc(8), ...text('X.509'), integer(raw.length, 4), raw];
  });
  const body = Buffer.concat([integer(0xfeedfeed, 4), integer(2, 4), integer(certificates.length, 4), ...entries]);
  const password = Buffer.from(STORE_PASSWORD, 'utf16le').swap16();
  return Buffer.concat([body, createHash('sha1').update(password).update('Mighty Aphrodite').update(body).digest()]);
}

/** By name. The variables replace a runtime's own list, so the public authorities and the user's own are in them too. */
export function trustFiles(authority: X509Certificate, environment = process.env): Record<string, Buffer> {
  const own = [environment.SSL_CERT_FILE, environment.NODE_EXTRA_CA_CERTS].flatMap((file) =>
    file && statOf(file)?.isFile() ? (readText(file, MOST_MEGABYTES).match(PEM) ?? []) : [],
  );
  const all = [authority.toString(), ...own, ...rootCertificates];
  const distinct = [...new Map(all.map((pem) => [pem.replace(/\s/g, ''), pem.trim()])).values()];
  return {
    [FILES.authority]: Buffer.from(authority.toString()),
    [FILES.bundle]: Buffer.from(`${distinct.join('\n')}\n`),
    [FILES.store]: javaStore(distinct),
  };
}

export function authorityFileIn(folder: string): string {
  return `${folder}/${FILES.authority}`;
}

/** `folder` is where the program finds the files. OpenSSL's variable serves Python, Ruby, PHP, Go and .NET on Linux. */
export function trustVariables(folder: string): Record<string, string> {
  return { NODE_EXTRA_CA_CERTS: `${folder}/${FILES.bundle}`, SSL_CERT_FILE: `${folder}/${FILES.bundle}` };
}

/** `options` are those that it has already. Of two values for a property, Java takes the later. */
export function javaVariables(folder: string, options?: string | null): Record<string, string> {
  const store = `"-Djavax.net.ssl.trustStore=${folder}/${FILES.store}" -Djavax.net.ssl.trustStoreType=JKS -Djavax.net.ssl.trustStorePassword=${STORE_PASSWORD}`;
  return { JAVA_TOOL_OPTIONS: options ? `${options} ${store}` : store };
}
