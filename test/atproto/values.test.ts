import * as reference from '@atcute/cbor'
import * as cids from '@atcute/cid'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { cidOf, parseCid } from '../../src/atproto/cid.js'
import { decodeRecord, toJson } from '../../src/atproto/value/decode.js'
import { encodeRecord, examine } from '../../src/atproto/value/encode.js'
import { containsText, FieldPath } from '../../src/atproto/value/fields.js'
import { nextTid, tidTime } from '../../src/atproto/tid.js'

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 1000 })

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: fc.constantFrom('a', 'b') }))
const name = text.filter((name) => !['$link', '$bytes', 'constructor'].includes(name))
const { record } = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    text,
    fc.maxSafeInteger(),
    fc.constantFrom(null, true, false, 23, 24, 255, 256, 65535, 65536, 2 ** 32 - 1, 2 ** 32, -25, 0.5),
    fc.uint8Array().map((bytes) => ({ $bytes: Buffer.from(bytes).toString('base64').replace(/=/g, '') })),
    fc.uint8Array().map((bytes) => ({ $link: cidOf(bytes) })),
    fc.array(tie('value'), { maxLength: 4 }),
    tie('record'),
  ),
  record: fc.dictionary(name, tie('value'), { maxKeys: 5, noNullPrototype: true }),
}))

test('records encode as an independent codec does, and decode to what they were', () => {
  check(record, (value) => {
    const bytes = encodeRecord(value)
    expect(bytes).toEqual(Buffer.from(reference.encode(value)))
    expect(decodeRecord(bytes)).toEqual(value)
  })
})

test('CIDs are those of an independent library', async () => {
  const bytes = Buffer.from('some block')
  const cid = await cids.create(0x71, bytes)
  expect(cidOf(bytes)).toBe(cids.toString(cid))
  expect(parseCid(cidOf(bytes))).toEqual(Buffer.from(cid.bytes))
  for (const text of [cidOf(bytes).slice(0, -1), cidOf(bytes).toUpperCase(), `${cidOf(bytes)}a`]) {
    expect(parseCid(text)).toBeUndefined()
  }
})

test('whatever the bytes, JSON is shown only if it gives them back', () => {
  check(record, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), (value, damage) => {
    const bytes = encodeRecord(value)
    for (const [at, byte] of damage) bytes[at % bytes.length] = byte
    const json = toJson(bytes)
    if (typeof json === 'string') expect(encodeRecord(JSON.parse(json))).toEqual(bytes)
    else expect(() => encodeRecord(decodeRecord(bytes))).toThrow()
    new FieldPath(['a', 'b']).values(bytes)
    containsText(bytes, Buffer.from('a'))
  })
})

test.for([
  ['a1616163eda0bd', /not UTF-8/],
  ['a161611b7fffffffffffffff', /beyond 2\^53/],
  ['a16161fb3ff0000000000000', /1 stored as a float/],
  ['a2616201616101', /unsorted/],
  ['a2616101616101', /repeated/],
  ['a161611801', /padded/],
  ['a165246c696e6b01', /\$link/],
  [`a16161${'81'.repeat(100_000)}01`, /nested/],
  ['8101', /not an object/],
  ['a000', /after its end/],
  ['a161619affffffff', /ends early/],
])('names what is odd about a block (%#)', ([hex, reason]) => {
  expect(toJson(Buffer.from(hex, 'hex')).reason).toMatch(reason)
})

test('fields named as parts of Object are ordinary', () => {
  const json = '{"toJSON":3,"__proto__":{"a":1},"constructor":2}'
  expect(toJson(encodeRecord(JSON.parse(json)))).toBe(json)
})

test('what cannot be stored exactly is named by its field', () => {
  const { unstorable, invalid } = examine({
    a: [2 ** 53, new Date()],
    b: '\ud800',
    c: { $link: 'x' },
    d: 1.5,
    e: NaN,
  })
  expect(unstorable.map((problem) => problem.split(' ')[0])).toEqual(['a.0', 'a.1', 'b', 'c', 'e'])
  expect(invalid).toEqual(['d is a float (write "1.5", or use an integer)'])
  const cycle = {}
  Object.assign(cycle, { a: cycle, b: cycle })
  expect(() => encodeRecord(cycle)).toThrow(/nested/)
})

test('searching bytes finds what searching the decoded strings does', () => {
  const strings = (value) =>
    typeof value === 'string'
      ? [value]
      : value && typeof value === 'object' && !('$link' in value || '$bytes' in value)
        ? Object.values(value).flatMap(strings)
        : []
  check(record, fc.constantFrom('a', 'ab', 'bba'), (value, needle) => {
    expect(containsText(encodeRecord(value), Buffer.from(needle))).toBe(
      strings(value).some((string) => string.includes(needle)),
    )
  })
})

test('a fresh TID is later than the clock and than any rev', () => {
  expect(tidTime(nextTid(1.7e12))).toBe(1.7e12)
  for (const rev of ['3zzzzzzzzzzzz', 'bzzzzzzzzzzzz']) expect(nextTid(1.7e12, rev) > rev).toBe(true)
})
