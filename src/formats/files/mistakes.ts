import { isUtf8 } from 'node:buffer'
import { refuse } from '../../base/errors.js'

const unpack = (form: string, program: string): string =>
  `it is compressed with ${form}; unpack it with ${program} first`

/** Each is tried on the first bytes, in hex. */
const MISTAKES: [start: RegExp, cause: string][] = [
  [/^$/, 'it is empty'],
  [/^1f8b/, unpack('gzip', 'gunzip')],
  [/^(28b52ffd|5.2a4d18)/, `${unpack('zstd', 'zstd -d')}, and for Jetstream with its dictionary`],
  [/^fd377a585a00/, unpack('xz', 'unxz')],
  [/^425a683/, unpack('bzip2', 'bunzip2')],
  [/^04224d18/, unpack('LZ4', 'lz4 -d')],
  [/^504b0304/, 'it is a zip archive; unpack it first'],
  [/^377abcaf271c/, 'it is a 7z archive; unpack it first'],
  [/^.{514}7573746172(00|202000)/, 'it is a tar archive; unpack it first'],
  [/^50415231/, 'it is a Parquet file; export its rows as NDJSON first'],
  [/^(fffe0000|0000feff|(5b|7b)000000|000000(5b|7b))/, 'it is UTF-32 text; save it as UTF-8'],
  [/^(fffe|feff|(5b|7b)00|00(5b|7b))/, 'it is UTF-16 text; save it as UTF-8'],
  [/^3c(21|68|48|3f)/, 'it is a web page, not data; download it again'],
]

/** For the message about bytes that cannot be read: what they are instead, if that is a common mix-up. */
export function nameMistake(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, 265)
  return MISTAKES.find(([pattern]) => pattern.test(start))?.[1]
}

/** `what` is what the file was meant to be, such as "a list of records". */
export function readText(bytes: Buffer, name: string, what: string): string {
  const isText = isUtf8(bytes) && !bytes.includes(0)
  const mistake = nameMistake(bytes) ?? (isText ? undefined : 'it is not UTF-8 text')
  return mistake ? refuse(`${name} is not ${what}: ${mistake}`) : bytes.toString()
}
