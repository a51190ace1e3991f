import { DAY } from '../base/time.js'

const EARLIEST_DATE = Date.UTC(1990, 0)
const ALPHABET = '234567abcdefghijklmnopqrstuvwxyz'

export function isTid(text: string): boolean {
  return /^[2-7a-j][2-7a-z]{12}$/.test(text)
}

function microsOf(tid: string): number {
  let micros = 0
  for (let i = 0; i < 11; i++) micros = micros * 32 + ALPHABET.indexOf(tid[i])
  return micros
}

/** When a TID was made, in milliseconds, or undefined if the text is not a TID. */
export function tidTime(text: string | null): number | undefined {
  return text !== null && isTid(text) ? Math.floor(microsOf(text) / 1000) : undefined
}

/** When an rkey says that its record was made. Words such as "configuration" are TIDs too, of far-off times. */
export function rkeyTime(rkey: string, now: number): number | undefined {
  const time = tidTime(rkey)
  return time !== undefined && time >= EARLIEST_DATE && time <= now + DAY ? time : undefined
}

export function formatTid(micros: number, clockId: number): string {
  return formatBits((BigInt(micros) << 10n) | BigInt(clockId))
}

function formatBits(bits: bigint): string {
  return bits
    .toString(32)
    .padStart(13, '0')
    .replace(/./g, (digit) => ALPHABET[parseInt(digit, 32)])
}

/** A TID later than `now` and than `after`. Random low digits keep processes from making the same one. */
export function nextTid(now: number, after = ''): string {
  const random = (limit: number): number => Math.floor(Math.random() * limit)
  const tid = formatTid(now * 1000 + 1 + random(999), random(1024))
  if (tid > after || !isTid(after)) return tid
  return formatBits(
    [...after].reduce((bits, digit) => bits * 32n + BigInt(ALPHABET.indexOf(digit)), 0n) + 1024n,
  )
}
