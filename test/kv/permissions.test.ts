import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, readdirSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { openKv, RepoBase } from '../../src/index.js'
import { carOf, NOTE, notes } from '../support/cars.js'
import { AS_USER, BIN } from '../support/programs.js'
import { sandbox, tempFolder } from '../support/sandbox.js'

async function storeOf(count) {
  const box = sandbox()
  await box.ok('import', box.write('a.car', await carOf(notes(count))))
  return { ...box, asUser: (...args) => box.start(args, { through: AS_USER }) }
}

test('a reader who cannot write the folder sees one view, or hears that the store changed', async () => {
  const box = await storeOf(8000)
  const keys = Object.keys(await box.cids())
  chmodSync(box.folder, 0o555)
  const { child, done } = box.asUser('list', '--format', 'ndjson')
  await once(child.stdout, 'data')
  child.stdout.pause()
  chmodSync(box.folder, 0o755)
  await box.ok('delete', NOTE, ...[keys[0], keys.at(-2000)].map((key) => key.split('/')[1]))
  child.stdout.resume()
  const { status, out, err } = await done
  if (status === 0) expect(out.trim().split('\n').length).toBe(keys.length)
  else expect([status, err]).toEqual([5, expect.stringMatching(/changed while it was being read/)])
})

test('a reader does not overlook the write-ahead log behind a symbolic link', async () => {
  const box = await storeOf(1)
  const kv = await openKv(box.db)
  onTestFinished(() => kv.close())
  await new RepoBase(kv).putRecord(NOTE, 'logged', {})
  const crashed = join(tempFolder(), 'crashed.db')
  for (const suffix of ['', '-wal']) execFileSync('cp', [box.db + suffix, crashed + suffix])
  symlinkSync(crashed, box.path('link.db'))
  chmodSync(dirname(crashed), 0o555)
  const { status } = await box.asUser('get', NOTE, 'logged', '--db', box.path('link.db')).done
  chmodSync(dirname(crashed), 0o755)
  expect([0, 5]).toContain(status)
})

test('using a read-only store leaves nothing that blocks a later write', async () => {
  const box = await storeOf(1)
  const files = readdirSync(box.folder)
  chmodSync(box.db, 0o444)
  expect(await box.asUser('list').done).toMatchObject({ status: 0 })
  expect(await box.asUser('put', NOTE, 'a', '{}').done).toMatchObject({ status: 5 })
  expect(readdirSync(box.folder)).toEqual(files)

  chmodSync(box.db, 0o644)
  for (const [suffix, size] of Object.entries({ '-wal': 0, '-shm': 32768 })) {
    const left = box.write(`repobase.db${suffix}`, Buffer.alloc(size))
    chmodSync(left, 0o444)
  }
  expect(await box.asUser('put', NOTE, 'a', '{}').done).toMatchObject({ status: 0 })
})

test('compact without room to rewrite the store says what it did and did not do', async () => {
  const box = await storeOf(8000)
  await box.exec('put', NOTE, 'a', '{}')
  const limited = ['-c', 'ulimit -f 800; exec "$@"', 'sh', process.execPath, BIN, 'compact', '--yes']
  const child = spawn('sh', limited, { env: box.env })
  const [message, [status]] = await Promise.all([child.stderr.toArray(), once(child, 'close')])
  expect(String(message)).toMatch(/dropped the history of 1 change set.* deleted content may still be/)
  expect(status).toBe(5)
  expect(await box.json('compact', '--yes')).toMatchObject({ changeSets: 0 })
})
