import * as syntax from '@atcute/lexicons/syntax'
import { readInstant } from '../../base/time.js'
import { parseCid } from '../cid.js'

/** What each `format` of a lexicon's string accepts. */
export const STRING_FORMATS: Partial<Record<string, (text: string) => boolean>> = {
  'at-identifier': syntax.isActorIdentifier,
  'at-uri': syntax.isResourceUri,
  cid: isCidText,
  datetime: isDatetime,
  did: syntax.isDid,
  handle: syntax.isHandle,
  language: isLanguage,
  nsid: syntax.isNsid,
  'record-key': syntax.isRecordKey,
  tid: syntax.isTid,
  uri: isUri,
}

/** The digits of the other bases that a CID may be written in, by the first character, which names the base. */
const DIGITS: Partial<Record<string, RegExp>> = {
  7: /^[0-7]+$/,
  9: /^\d+$/,
  B: /^[A-Z2-7]+$/,
  f: /^[\da-f]+$/,
  k: /^[\da-z]+$/,
  m: /^[\dA-Za-z+/]+$/,
  z: /^[1-9A-HJ-NP-Za-km-z]+$/,
}

function isCidText(text: string): boolean {
  if (text.startsWith('b')) return parseCid(text) !== undefined
  if (text.length < 8 || text.length > 256) return false
  return DIGITS[text[0]]?.test(text.slice(1)) ?? false
}

function isDatetime(text: string): boolean {
  // The protocol allows the year 0000, which this test of the form does not.
  if (!syntax.isDatetime(text.replace(/^0000/, '0001'))) return false
  const instant = readInstant(text)
  return instant !== undefined && new Date(instant).getUTCFullYear() >= 0
}

/** BCP 47, whose first part the protocol narrows to two or three small letters. */
function isLanguage(text: string): boolean {
  const tag = text.replace(/\bX-/, 'x-')
  return /^([a-z]{2,3}|i|x)(-|$)/.test(tag) && syntax.isLanguageCode(tag)
}

function isUri(text: string): boolean {
  return Buffer.byteLength(text) <= 8192 && /^[a-z][a-z\d+.-]*:\S+$/i.test(text)
}
