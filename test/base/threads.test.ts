import { execFile } from 'node:child_process'
import { existsSync, rmSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { describe, expect, test, vi } from 'vitest'
import { cidOf, encodeRecord } from '../../src/index.js'
import { carOf, DID, note, NOTE, rev } from '../support/cars.js'
import { lacking, ROOT } from '../support/programs.js'
import { seeded } from '../support/random.js'
import { sandbox } from '../support/sandbox.js'

// Enough for a second thread, with a few records that the quick ways must pass on.
const random = seeded(1)
const records = Array.from({ length: 16_000 }, (_, number) => [
  `${NOTE}/n${10_000 + number}`,
  note(random.text(400) + (number % 7 ? '' : ' "雨"\n')),
])
records[11_000][1] = { $type: 'com.example.other' }
records[12_000][0] += '"'
records[13_000][1] = note(1.5)
const whole = await carOf(records, { alter: (blocks) => random.shuffle(blocks) })
const forged = await carOf(records, {
  alter: (blocks, { leaves }) => blocks.map((block) => (block === leaves[9000] ? [block, leaves[0]] : block)),
})
const rows = records.map(([key, record]) => {
  const row = { collection: NOTE, rkey: key.split('/')[1], cid: cidOf(encodeRecord(record)), record }
  return JSON.parse(JSON.stringify(row))
})

/** Loaded into every thread. It notes that the second one has answered, or ends it at its nth message. */
const PRELOAD = `
  const { isMainThread, workerData: port } = require('node:worker_threads')
  if (!isMainThread) {
    const answer = port.postMessage.bind(port)
    let answers = 0
    port.postMessage = (message) => {
      if (++answers === Number(process.env.DIE_AT)) process.exit(1)
      require('node:fs').writeFileSync(__filename + '.ran', '')
      answer(message)
    }
  }`

const LIBRARY = `
  import { exportSource, withSource } from '${pathToFileURL(join(ROOT, 'dist/lib/index.js'))}'
  await withSource(process.argv[1], {}, (source) => exportSource(source, (piece) => process.stdout.write(piece)))`

/** Each prints the rows of a source. */
const programs = {
  async 'the sources'(box, source, env) {
    // A thread that an earlier test left idle would lack the preload.
    await new Promise((resolve) => setTimeout(resolve, 600))
    for (const name in env) vi.stubEnv(name, env[name])
    return box.cli('list', '--format', 'ndjson', '--db', source).finally(() => vi.unstubAllEnvs())
  },
  'the bundled CLI': (box, source, env) =>
    box.start(['list', '--format', 'ndjson', '--db', source], { env: { ...box.env, ...env } }).done,
  'the built library': (box, source, env) =>
    promisify(execFile)(process.execPath, ['--input-type=module', '-e', LIBRARY, source], {
      env,
      maxBuffer: 1e8,
    }).then(
      ({ stdout }) => ({ status: 0, out: stdout, err: '' }),
      ({ stdout, stderr }) => ({ status: 5, out: stdout, err: stderr }),
    ),
}

describe.skipIf(lacking('a second core', availableParallelism() > 1))('the second thread', () => {
  test.for(Object.keys(programs))('runs from %s, and its death is an error', async (program) => {
    const box = sandbox()
    const car = box.write('a.car', whole)
    await box.ok('import', car)
    const preload = box.write('preload.cjs', PRELOAD)
    const list = (source, more) =>
      programs[program](box, source, { NODE_OPTIONS: `--require ${preload}`, ...more })

    for (const source of [car, box.db]) {
      const { status, out, err } = await list(source)
      expect(status, err).toBe(0)
      expect(existsSync(`${preload}.ran`)).toBe(true)
      rmSync(`${preload}.ran`)
      const printed = out.trimEnd().split('\n').map(JSON.parse)
      expect(printed.map(({ collection, rkey, cid, record }) => ({ collection, rkey, cid, record }))).toEqual(
        rows,
      )
    }

    // For the CAR, the first answer is that its blocks are hashed.
    const died = { status: 5, err: expect.stringMatching(/second thread died/) }
    expect(await list(car, { DIE_AT: '1' })).toMatchObject({ ...died, out: '' })
    expect(await list(car, { DIE_AT: '3' })).toMatchObject(died)
    expect(await list(box.db, { DIE_AT: '3' })).toMatchObject(died)
  })

  test('changes no line of a listing or an export', async () => {
    const box = sandbox()
    await box.ok('import', box.write('a.car', whole))
    await box.ok('put', NOTE, 'n23500', '{"text":"edited"}')
    await box.ok('put', NOTE, 'n24000x', '{"text":"scratch"}', '--ttl', '1h')
    await box.ok('delete', NOTE, 'n25000')
    for (const format of ['ndjson', 'tsv']) {
      // A short listing is written row by row.
      let short = ''
      for (let start = 0; start < records.length; start += 400) {
        const after = records[start - 1]?.[0] ?? 'a/a'
        short += await box.ok('list', '--format', format, '--after', after, '--limit', '450')
      }
      const distinct = [...new Set(short.split('\n'))].join('\n')
      expect((await box.ok('list', '--format', format)) === distinct).toBe(true)
    }
    const exported = (await box.ok('export', '-')).trimEnd().split('\n').map(JSON.parse)
    const byRkey = Object.fromEntries(exported.map((row) => [row.rkey, row]))
    expect(exported).toHaveLength(records.length + 1)
    expect(byRkey.n20000).toEqual({ ...rows[10_000], did: DID, edit: 0, seen: rev(1) })
    expect(byRkey.n23500).toMatchObject({ edit: box.clock(), base: rows[13_500].cid })
    expect(byRkey.n24000x).toHaveProperty('expiresAt')
    expect(byRkey.n25000).toMatchObject({ deleted: true })
  })

  test('lists a CAR, or one collection of it, as a store of the same records is listed', async () => {
    const box = sandbox()
    // Records that are odd, too large for a page or under an unusual key, around two more collections.
    const large = Array.from({ length: 6 }, (_, number) => [`${NOTE}s/${number}`, note('x'.repeat(900_000))])
    const odd = ['com.example.a/odd', Buffer.from('a2616201616102', 'hex')]
    const car = box.write(
      'a.car',
      await carOf([odd, ['com.example.a/雨', note('rain')], ...records, ...large]),
    )
    await box.ok('import', car)
    for (const words of [[], [NOTE], [`${NOTE}s`], ['com.example.a'], ['--format', 'ndjson']]) {
      const listed = await box.ok('list', ...words, '--db', car)
      expect(listed.length).toBeGreaterThan(0)
      expect(listed === (await box.ok('list', ...words)), words.join()).toBe(true)
    }
  })

  test('signs the same CAR, and its death leaves no file', async () => {
    const box = sandbox()
    await box.ok('import', box.write('a.car', whole))
    const preload = box.write('preload.cjs', PRELOAD)
    const start = (more) =>
      box.start(['export', 'b.car'], { env: { ...box.env, NODE_OPTIONS: `--require ${preload}`, ...more } })
        .done
    expect(await start({ DIE_AT: '25' })).toMatchObject({
      status: 5,
      err: expect.stringMatching(/thread died/),
    })
    expect(existsSync(box.path('b.car'))).toBe(false)
    expect(await start()).toMatchObject({ status: 0 })
    expect(box.read('b.car').length).toBe(whole.length)
    expect(await box.json('diff', box.path('b.car'))).toEqual([])
  })

  test('finds a changed block, and the records that verify must look at', async () => {
    const box = sandbox()
    const { problems, notes } = JSON.parse(
      (await box.cli('verify', box.write('a.car', forged), '--json')).out,
    )
    expect(problems.map(({ kind, place }) => `${kind} ${place}`)).toEqual([
      `hash ${NOTE}/n19000`,
      `path ${NOTE}/n22000"`,
      `record ${NOTE}/n23000`,
    ])
    expect(notes).toEqual([`$type is not the collection in ${NOTE}/n21000`])
  })
})
