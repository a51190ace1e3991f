import { closeSync, existsSync, openSync, readdirSync, readlinkSync, writeSync } from 'node:fs'
import Database from 'better-sqlite3'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WHOLE_BYTES } from '../../src/base/byte-source.js'
import { cidOf, encodeRecord, exportSource, openSnapshot, verify } from '../../src/index.js'
import { blocksOf, note, NOTE, notes, pack } from '../support/cars.js'
import { seeded } from '../support/random.js'
import { collect, sandbox, tempFolder } from '../support/sandbox.js'

// Too large to be read whole.
const records = notes(3000)
for (let number = 0; number < 14; number++) records[`${NOTE}/big${number}`] = note(`${number}`.padEnd(8e6))
records[`${NOTE}/twin`] = records[`${NOTE}/n0001`]
const { commit, nodes, leaves } = await blocksOf(records)
const blocks = seeded(1).shuffle([commit, ...nodes, ...leaves.slice(0, -1)])
const car = pack(commit, blocks)
const expected = Object.keys(records)
  .sort()
  .map((key) => `${key} ${cidOf(encodeRecord(records[key]))}`)

async function hashed(source) {
  const found = []
  for await (const page of source.pages()) {
    found.push(...page.map(({ key, bytes }) => `${key} ${cidOf(bytes)}`))
  }
  return found
}

/** Makes a folder the temporary one, and gives what the process holds open in it. */
function watchTemporaryFiles() {
  const folder = tempFolder()
  vi.stubEnv('TMPDIR', folder)
  onTestFinished(() => vi.unstubAllEnvs())
  const descriptors = () => readdirSync('/proc/self/fd').map((name) => `/proc/self/fd/${name}`)
  return {
    names: () => readdirSync(folder),
    held: () => descriptors().filter((link) => existsSync(link) && readlinkSync(link).startsWith(folder)),
  }
}

test('a large CAR is read in place, and a change to the file is then an error', async () => {
  expect(car.length).toBeGreaterThan(WHOLE_BYTES)
  const box = sandbox()
  const path = box.write('a.car', car)
  expect(await verify(path)).toMatchObject({ ok: true, records: expected.length, notes: [] })
  const source = await openSnapshot(path)
  expect(await hashed(source)).toEqual(expected)

  const file = openSync(path, 'r+')
  writeSync(file, 'forged', car.indexOf('note 2999'))
  closeSync(file)
  await expect(collect(source.pages({ prefix: `${NOTE}/n` }))).rejects.toThrow(
    /changed while it was being read/,
  )
  source.close()
  await expect(source.get([`${NOTE}/n0002`])).rejects.toThrow(/is closed/)
  expect((await verify(path)).problems).toMatchObject([{ kind: 'hash', place: `${NOTE}/n2999` }])
})

test.runIf(process.platform === 'linux')('a stream and an export spool to files with no name', async () => {
  const temporary = watchTemporaryFiles()
  async function* chunks(end, failure) {
    for (let at = 0; at < end; at += 1e6) yield car.subarray(at, Math.min(at + 1e6, end))
    expect([temporary.held().length, temporary.names()]).toEqual([1, []])
    if (failure) throw failure
  }
  await expect(openSnapshot(chunks(2e7, new Error('cut off')))).rejects.toThrow('cut off')
  await expect(openSnapshot(chunks(car.length - 1))).rejects.toThrow(/truncated/)
  expect(temporary.held()).toEqual([])

  const source = await openSnapshot(chunks(car.length))
  const pieces = []
  await exportSource(source, (piece) => pieces.push(piece), { as: 'car' })
  const full = () => Promise.reject(new Error('no room'))
  await expect(exportSource(source, full, { as: 'car' })).rejects.toThrow('no room')
  source.close()
  expect([temporary.held(), temporary.names()]).toEqual([[], []])

  const exported = Buffer.concat(pieces)
  expect(exported.length).toBe(car.length)
  expect(await hashed(await openSnapshot(exported))).toEqual(expected)
})

test("a large PDS's store is read in place, as it was when opened", async () => {
  const path = sandbox().path('store.sqlite')
  const pds = new Database(path)
  onTestFinished(() => pds.close())
  pds.exec(`
    CREATE TABLE repo_root (did varchar primary key, cid varchar);
    CREATE TABLE repo_block (cid varchar primary key, content blob)`)
  pds.prepare('INSERT INTO repo_root VALUES (?, ?)').run('did', cidOf(commit))
  const insert = pds.prepare('INSERT INTO repo_block (rowid, cid, content) VALUES (?, ?, ?)')
  pds.transaction(() => blocks.forEach((block, at) => insert.run(at * 1e9, cidOf(block), block)))()
  pds.pragma('journal_mode = WAL')
  pds.exec('DELETE FROM repo_block WHERE 0')

  const source = await openSnapshot(path)
  pds.prepare('DELETE FROM repo_block WHERE cid = ?').run(cidOf(encodeRecord(records[`${NOTE}/n0007`])))
  expect(await hashed(source)).toEqual(expected)
  source.close()
  expect((await verify(path)).problems).toMatchObject([{ kind: 'missing', place: `${NOTE}/n0007` }])
})
