import { spawnSync } from 'node:child_process'
import { readdirSync, symlinkSync } from 'node:fs'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import {
  connectKv,
  encodeRecord,
  LIMITS,
  openKv,
  openSnapshot,
  readSigningKey,
  verify,
} from '../../src/index.js'
import { readFile } from '../../src/formats/files/input.js'
import { carOf, didDocument, DID, KEY_HEX, NOTE, notes } from '../support/cars.js'
import { ROOT } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

test.for([KEY_HEX.slice(32), `${KEY_HEX.slice(34)}\r\n`, `\ufeff${KEY_HEX.slice(35)}`, 'é'.repeat(16)])(
  '32 bytes of text are not a key: %j',
  async (text) => {
    const box = sandbox()
    await box.ok('import', box.write('a.car', await carOf(notes(1))))
    const refusal = await box.fails(2, 'export', box.path('b.car'), '--signing-key', box.write('key', text))
    expect(refusal).toMatch(/64 hex digits/)
  },
)

test('keys, DID documents, certificates and lexicons have a small size limit', async () => {
  const box = sandbox()
  const car = box.write('a.car', await carOf(notes(1)))
  const padded = (name, text) => box.write(name, text.padEnd(2 ** 20 + 1))
  const key = padded('key', KEY_HEX)
  padded('lexicons/a.json', '{}')
  for (const args of [
    ['export', box.path('b.car'), '--db', car, '--signing-key', key],
    ['verify', car, '--did-doc', padded('did.json', JSON.stringify(didDocument(DID, 'https://pds.example')))],
    ['verify', car, '--lexicons', box.path('lexicons')],
    ['serve', '--listen', '127.0.0.1:0', '--tls-cert', key, '--tls-key', key],
  ]) {
    expect(await box.fails(2, ...args)).toMatch(/larger than the limit of 1,048,576 bytes/)
  }
  await expect(readSigningKey(box.read('key'))).rejects.toMatchObject({ code: 'limit' })
})

test("another account's DID document proves nothing, even if it has the key", async () => {
  const snapshot = await openSnapshot(await carOf(notes(1)))
  const key = didDocument('did:web:other.example', 'https://pds.example')
  expect(await verify(snapshot, { key })).toMatchObject({
    ok: false,
    signature: 'invalid',
    problems: [{ kind: 'signature', message: expect.stringContaining('did:web:other.example') }],
  })
})

test('a database URL given as an address is refused without its password', async () => {
  await expect(connectKv('postgres://me:secret@127.0.0.1/db')).rejects.toThrow(/^a URL is not an address/)
})

describe('reading a store that this process has open keeps its locks', () => {
  const TAKE = `new (require('better-sqlite3'))(process.argv[1], { timeout: 0 })
    .exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE')`
  const WRITE = `new (require('better-sqlite3'))(process.argv[1], { timeout: 0 }).exec('BEGIN IMMEDIATE')`
  const attempt = (script, db) =>
    String(spawnSync(process.execPath, ['-e', script, db], { cwd: ROOT }).stderr)

  test.for([
    ['openSnapshot', (box) => expect(openSnapshot(box.db)).rejects.toThrow(/is a store/)],
    ['--from car', (box) => box.fails(2, 'verify', box.path('link'), '--from', 'car')],
    ['--file', (box) => box.ok('kv', 'put', 'copy', '--file', box.db, '--db', box.path('other.db'))],
  ])('%s', async ([, read]) => {
    const box = sandbox()
    const kv = await openKv(box.db)
    onTestFinished(() => kv.close())
    await kv.put('a', Buffer.from('1'))
    symlinkSync(box.db, box.path('link'))
    await read(box)
    expect(attempt(TAKE, box.db)).toMatch(/database is locked/)
  })

  test('also those on its shared memory, and no descriptor is left open', async () => {
    const box = sandbox()
    const kv = await openKv(box.db)
    onTestFinished(() => kv.close())
    await kv.write(async () => {
      const open = readdirSync('/dev/fd').length
      expect(readFile(box.db)).toEqual(readFile(box.db))
      expect(readFile(`${box.db}-shm`)).toHaveLength(32_768)
      expect(readdirSync('/dev/fd')).toHaveLength(open)
      expect(attempt(WRITE, box.db)).toMatch(/database is locked/)
    })
  })
})

describe('a record with more values than can be stored', () => {
  const list = `[${'{},'.repeat(LIMITS.blockBytes)}{}]`
  const half = `[${'0,'.repeat(LIMITS.blockBytes / 2)}0]`
  const row = `{"collection":"${NOTE}","rkey":"a","record":{"list":${list}}}`

  test.for([
    ['put', list, ['put', NOTE, 'a']],
    ['put, in two lists', `{"a":${half},"b":${half}}`, ['put', NOTE, 'a']],
    ['patch', `{"list":${list}}`, ['patch', NOTE, 'a', '-']],
    ['apply', row, ['apply', '-']],
    ['import of a row', row, ['import', '-']],
    ['import of a list', list, ['import', '-']],
    ['import of a snapshot', `{"${NOTE}":{"a":{"a":${half},"b":${half}}}}`, ['import', '-']],
  ])('is refused unparsed by %s', async ([, stdin, args]) => {
    const parse = vi.spyOn(JSON, 'parse')
    onTestFinished(() => parse.mockRestore())
    expect(await sandbox().fails(2, ...args, { stdin })).toMatch(/more than 8,388,608 values/)
    expect(parse.mock.calls.filter(([text]) => text.length > 1e6)).toHaveLength(0)
  })

  test('is not confused with a file of several large records', async () => {
    const text = `{"${NOTE}":{"a":{"list":${half}},"b":{"list":${half}}}}`
    expect((await openSnapshot(Buffer.from(text))).size).toBe(2)
  })

  test('is refused by the encoder without a look at the rest', () => {
    let looks = 0
    const item = {
      get text() {
        looks++
        return 'x'.repeat(2 ** 20)
      },
    }
    expect(() => encodeRecord({ list: Array(100).fill(item) })).toThrow(/limit of 8,388,608 bytes/)
    expect(looks).toBeLessThan(20)
    looks = 0
    expect(() => encodeRecord({ list: Array(1e7).fill(item) })).toThrow(/limit of 8,388,608 bytes/)
    expect(looks).toBe(0)
  })
})
