import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ByteWriter } from '../../src/atproto/value/byte-writer.js'
import { examine } from '../../src/atproto/value/encode.js'
import { readPublicKey, signatureProblem } from '../../src/atproto/signing-keys.js'
import { layerOf, writeNode } from '../../src/atproto/mst/node.js'
import { collectionProblem, isDid, rkeyProblem } from '../../src/atproto/syntax.js'
import { isTid } from '../../src/atproto/tid.js'
import {
  cidOf,
  compileLexicons,
  decodeRecord,
  encodeRecord,
  loadLexicons,
  readSigningKey,
} from '../../src/index.js'
import { recordProblems } from '../../src/repo/write/record-checks.js'
import { readInstant } from '../../src/base/time.js'
import { DATA, noData } from '../support/sandbox.js'

const read = (name) => readFileSync(join(DATA, 'interop', name), 'utf8')
const cases = (name) => JSON.parse(read(`${name}.json`))
const lines = (name) =>
  read(`${name}.txt`)
    .split('\n')
    .filter((line) => line.trim() && !/^#( |$)/.test(line))

describe.skipIf(noData)("the protocol's test vectors", () => {
  test.for([
    ['nsid', (text) => !collectionProblem(text)],
    ['recordkey', (text) => !rkeyProblem(text)],
    ['tid', isTid],
    ['did', isDid],
  ])('%s syntax', ([name, accepts]) => {
    expect(lines(`syntax/${name}_syntax_valid`).filter((line) => !accepts(line))).toEqual([])
    expect(lines(`syntax/${name}_syntax_invalid`).filter(accepts)).toEqual([])
  })

  test('datetimes are the instants that Date reads', () => {
    for (const line of lines('syntax/datetime_syntax_valid')) {
      expect(Math.abs(readInstant(line) - Date.parse(line)), line).toBeLessThanOrEqual(1)
    }
  })

  test('the data model', () => {
    for (const { json, cbor_base64, cid } of cases('data-model/data-model-fixtures')) {
      const bytes = Buffer.from(cbor_base64, 'base64')
      expect([encodeRecord(json), cidOf(bytes), decodeRecord(bytes)]).toEqual([bytes, cid, json])
    }
    const passes = ({ json }) => examine(json).invalid.length + examine(json).unstorable.length === 0
    expect(cases('data-model/data-model-valid').filter((item) => !passes(item))).toEqual([])
    expect(cases('data-model/data-model-invalid').filter(passes)).toEqual([])
  })

  test('MST layers and prefixes', () => {
    for (const { key, height } of cases('mst/key_heights')) expect(layerOf(key)).toBe(height)
    for (const key of lines('mst/example_keys')) expect(layerOf(key)).toBe(Number(key[1]))
    for (const { left, right, len } of cases('mst/common_prefix')) {
      const out = new ByteWriter()
      writeNode(out, {
        left: null,
        entries: [left, right].map((key) => ({ key, value: 'x'.repeat(32), right: null })),
      })
      expect(decodeRecord(out.view()).e[1].p).toBe(len)
    }
  })

  test('signatures and keys', async () => {
    for (const item of cases('crypto/signature-fixtures')) {
      const commit = {
        signature: Buffer.from(item.signatureBase64, 'base64'),
        unsigned: () => Buffer.from(item.messageBase64, 'base64'),
      }
      const document = {
        verificationMethod: [
          { id: '#atproto', type: item.didDocSuite, publicKeyMultibase: item.publicKeyMultibase },
        ],
      }
      for (const key of [item.publicKeyDid, document]) {
        expect(!(await signatureProblem(commit, await readPublicKey(key))), item.comment).toBe(
          item.validSignature,
        )
      }
    }
    for (const item of cases('crypto/w3c_didkey_K256')) {
      expect((await readSigningKey(item.privateKeyBytesHex)).didKey).toBe(item.publicDidKey)
    }
    const BASE58 = '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz'
    for (const item of cases('crypto/w3c_didkey_P256')) {
      const hex = [...item.privateKeyBytesBase58]
        .reduce((number, digit) => number * 58n + BigInt(BASE58.indexOf(digit)), 0n)
        .toString(16)
      expect((await readSigningKey(hex.padStart(64, '0'), 'p256')).didKey).toBe(item.publicDidKey)
    }
  })

  test('records against lexicons', () => {
    const lexicons = loadLexicons(join(DATA, 'interop/lexicon/catalog'))
    const passes = ({ rkey, data }) =>
      recordProblems({ collection: 'example.lexicon.record', rkey }, data, { lexicons }).reasons.length === 0
    expect(
      cases('lexicon/record-data-valid')
        .filter((item) => !passes(item))
        .map((item) => item.name),
    ).toEqual([])
    expect(
      cases('lexicon/record-data-invalid')
        .filter(passes)
        .map((item) => item.name),
    ).toEqual([])
  })

  test('lexicon documents', () => {
    const load = ({ name, lexicon }) => compileLexicons(new Map([[name, lexicon]]))
    for (const item of cases('lexicon/lexicon-valid')) expect(() => load(item)).not.toThrow()
    for (const item of cases('lexicon/lexicon-invalid')) {
      expect(() => load(item), item.name).toThrow(/not a lexicon/)
    }
  })
})
