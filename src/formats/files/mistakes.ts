const MISTAKES: [start: RegExp, cause: string][] = [
  [/^$/, 'it is empty'],
  [/^1f8b/, 'it is compressed with gzip; unpack it with gunzip first'],
  [/^504b0304/, 'it is a zip archive; unpack it first'],
  [/^(fffe|feff|(5b|7b)00|00(5b|7b))/, 'it is UTF-16 text; save it as UTF-8'],
  [/^3c(21|68|48|3f)/, 'it is a web page, not data; download it again'],
]

/** For the message about bytes that cannot be read: what they are instead, if that is a common mix-up. */
export function nameMistake(bytes: Buffer): string | undefined {
  return MISTAKES.find(([start]) => start.test(bytes.toString('hex', 0, 4)))?.[1]
}
