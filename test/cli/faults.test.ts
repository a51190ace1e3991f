// The built CLI, as a process, under what can go wrong around it.
import { execFileSync, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, existsSync, openSync, readdirSync, statSync, watch } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { openKv, RepoBase } from '../../src/index.js'
import { carOf, note, NOTE, notes } from '../support/cars.js'
import { AS_USER, BIN } from '../support/programs.js'
import { sandbox } from '../support/sandbox.js'

const WRITERS = Number(process.env.REPOBASE_WRITERS ?? 16)
const INCREMENTS = Number(process.env.REPOBASE_INCREMENTS ?? 1)

/** The processes use the real clock, and so must the commands that look at their work. */
async function imported(count) {
  const box = sandbox()
  box.clock.advance(Date.now() - box.clock())
  await box.ok('import', box.write('a.car', await carOf(notes(count))))
  return box
}

const sizeOf = (file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0

/** Kills the process once `file` has a megabyte, which a large transaction spills long before its commit. */
async function killInMidWrite({ child, done }, file) {
  const timer = setInterval(() => sizeOf(file) > 1e6 && child.kill('SIGKILL'), 1)
  const { signal } = await done.finally(() => clearInterval(timer))
  expect(signal).toBe('SIGKILL')
  expect(sizeOf(file)).toBeGreaterThan(1e6)
}

test('kill -9 in the middle of a write leaves none of it, and the next one works', async () => {
  const box = await imported(5)
  const text = 'long '.repeat(10_000)
  const records = Object.keys(notes(1500)).map((key) => [key, note(key + text)])
  box.write('long.car', await carOf(Object.fromEntries(records), { revision: 2 }))

  const fresh = box.path('new.db')
  await killInMidWrite(box.start(['import', 'long.car', '--db', fresh]), fresh)
  await box.fails(5, 'list', '--db', fresh)
  await killInMidWrite(box.start(['import', 'long.car']), `${box.db}-wal`)
  expect(await box.json('verify')).toMatchObject({ ok: true, records: 5 })

  for (const db of [fresh, box.db]) {
    await box.ok('import', box.path('long.car'), '--db', db)
    expect(await box.json('verify', db)).toMatchObject({ ok: true, records: 1500 })
  }
})

test(
  `${WRITERS} processes incrementing one record on a new file lose no update`,
  { timeout: INCREMENTS * WRITERS * 20_000 },
  async () => {
    const box = sandbox()
    const worker = async () => {
      let seen = { version: 0, record: { n: 0 } }
      for (let done = 0; done < INCREMENTS;) {
        const { status, err } = await box.exec(
          'put',
          NOTE,
          'count',
          `{"n":${seen.record.n + 1}}`,
          '--if-version',
          `${seen.version}`,
        )
        expect([0, 4], err).toContain(status)
        if (status === 0) done++
        seen = await box.json('get', NOTE, 'count', '--meta')
      }
    }
    await Promise.all(Array.from({ length: WRITERS }, worker))
    expect((await box.json('get', NOTE, 'count')).n).toBe(WRITERS * INCREMENTS)
  },
)

test('during a long write, readers see the old state at once and writers wait their turn', async () => {
  const box = await imported(5)
  const kv = await openKv(box.db)
  let waiting
  await new RepoBase(kv).change({}, async (set) => {
    await set.write(
      Object.keys(notes(600)).map((key) => set.editor.edit(key, undefined, Buffer.alloc(20_000))),
    )
    waiting = box.exec('put', NOTE, 'late', '{}')
    expect(await box.exec('list', '--count')).toMatchObject({ status: 0, out: '5\n' })
  })
  await kv.close()
  expect((await waiting).status).toBe(0)
  expect(await box.ok('list', '--count')).toBe('606\n')
})

test('a disk that fills up is exit 5, and nothing is left half written', async () => {
  const box = await imported(5)
  box.write('big.car', await carOf(notes(20_000), { revision: 2 }))
  const limited = (...args) =>
    spawnSync('bash', ['-c', 'trap "" XFSZ; ulimit -f 500; exec "$@"', '-', process.execPath, BIN, ...args], {
      cwd: box.folder,
      env: box.env,
      encoding: 'utf8',
    })
  for (const args of [
    ['import', 'big.car'],
    ['export', 'out.ndjson', '--db', 'big.car'],
  ]) {
    expect(limited(...args)).toMatchObject({ status: 5, stderr: expect.stringMatching(/^repobase: .*\n$/) })
  }
  expect(await box.json('verify')).toMatchObject({ ok: true, records: 5 })
  expect(readdirSync(box.folder).sort()).toEqual(['a.car', 'big.car', 'repobase.db'])
  if (existsSync('/dev/full')) {
    expect(
      (await box.start(['list'], { stdio: ['ignore', openSync('/dev/full', 'w'), 'pipe'] }).done).status,
    ).toBe(5)
  }
})

test('in a read-only folder, reads work and writes fail cleanly', async () => {
  const box = await imported(5)
  chmodSync(box.db, 0o444)
  chmodSync(box.folder, 0o555)
  onTestFinished(() => chmodSync(box.folder, 0o755))
  const exec = (...args) =>
    spawnSync('env', [...AS_USER, process.execPath, BIN, ...args], { env: box.env, encoding: 'utf8' })
  expect(exec('list', '--count')).toMatchObject({ status: 0, stdout: '5\n' })
  expect(exec('put', NOTE, 'a', '{}')).toMatchObject({
    status: 5,
    stderr: expect.stringMatching(/^repobase: .*permissions.*\n$/),
  })
  expect(readdirSync(box.folder).sort()).toEqual(['a.car', 'repobase.db'])
})

test('a closed pipe ends quietly with the status so far, and a slow reader loses nothing', async () => {
  const box = await imported(5000)
  box.write('empty.car', await carOf({}))
  const shell = (line) =>
    execFileSync('bash', ['-c', `repobase() { '${process.execPath}' '${BIN}' "$@"; }; exec 2>&1; ${line}`], {
      cwd: box.folder,
      env: box.env,
      encoding: 'utf8',
    })
  expect(shell('repobase list | head -1 | cut -f2; echo ${PIPESTATUS[0]}')).toBe('n0000\n0\n')
  expect(shell('repobase diff empty.car --exit-code | head -0; echo ${PIPESTATUS[0]}')).toBe('1\n')
  expect(shell('repobase list | (sleep 0.3; wc -l)').trim()).toBe('5000')
  expect(shell('cat a.car | repobase list --count --db -; repobase list --count --db <(cat a.car)')).toBe(
    '5000\n5000\n',
  )
})

test('Ctrl-C during an export leaves no file behind', async () => {
  const box = await imported(20_000)
  const watcher = watch(box.folder)
  const { child, done } = box.start(['export', 'out', '--as', 'dir'])
  while (!(await once(watcher, 'change'))[1].endsWith('.tmp'));
  watcher.close()
  child.kill('SIGINT')
  expect(await done).toMatchObject({ status: 130, err: 'repobase: interrupted\n' })
  expect(readdirSync(box.folder).sort()).toEqual(['a.car', 'repobase.db'])
})
