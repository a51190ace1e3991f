import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { run } from '../../src/cli/run.js'
import { openKv, RepoBase } from '../../src/index.js'
import { BIN, ROOT } from './programs.js'

export const START = Date.UTC(2025, 0, 1)

/** Public repo exports and protocol test vectors, where they lie beside the checkout. */
export const DATA = join(ROOT, '../shared/data')
export const noData = !existsSync(DATA)
if (noData && process.env.REPOBASE_NO_SKIP && !process.env.REPOBASE_NO_DATA) {
  throw new Error(`the public data is not in ${DATA}; REPOBASE_NO_DATA=1 lets its tests be skipped`)
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'repobase-test-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export function manualClock(now = START) {
  return Object.assign(() => now, { advance: (milliseconds) => (now += milliseconds) })
}

export async function memoryRepo(options = {}) {
  const kv = await openKv(':memory:', options)
  onTestFinished(() => kv.close())
  return new RepoBase(kv)
}

export async function collect(iterable) {
  const items = []
  for await (const item of iterable) items.push(item)
  return items.flat()
}

/** A folder with a store in it, and the CLI to run there: in this process, or as its own. */
export function sandbox(settings = {}) {
  const folder = tempFolder()
  const path = (name) => join(folder, name)
  const clock = manualClock()
  const env = { PATH: process.env.PATH, HOME: folder, REPOBASE_DB: path('repobase.db'), ...settings }

  /** The last argument may be `{stdin, env, columns, answer}`; `columns` makes it a terminal. */
  async function cli(...args) {
    const options = typeof args.at(-1) === 'object' ? args.pop() : {}
    const terminal = options.columns && { columns: options.columns, rows: 24 }
    const [stdout, stderr, questions] = [[], [], []]
    const status = await run(args, {
      env: { ...env, ...options.env },
      clock,
      stdout: { terminal, write: (data) => stdout.push(Buffer.from(data)) },
      stderr: { terminal, write: (data) => stderr.push(Buffer.from(data)) },
      interactive: () => Boolean(terminal) && options.stdin === undefined,
      stdin: () => [Buffer.from(options.stdin ?? '')],
      ask: async (question) => questions.push(question) && options.answer?.(question),
      interruptible: (work) => work(new AbortController().signal),
    })
    const bytes = Buffer.concat(stdout)
    return { status, bytes, out: bytes.toString(), err: Buffer.concat(stderr).toString(), questions }
  }

  async function ok(...args) {
    const result = await cli(...args)
    expect(result.status, result.err).toBe(0)
    return result.out
  }

  function start(args, { through = [], ...options } = {}) {
    const [program, ...words] = [...through, process.execPath, BIN, ...args]
    const child = spawn(program, words, { cwd: folder, env, ...options })
    const printed = { out: '', err: '' }
    child.stdout?.setEncoding('utf8').on('data', (text) => (printed.out += text))
    child.stderr.setEncoding('utf8').on('data', (text) => (printed.err += text))
    onTestFinished(() => void child.kill('SIGKILL'))
    return { child, done: once(child, 'close').then(([status, signal]) => ({ status, signal, ...printed })) }
  }

  return {
    folder,
    path,
    clock,
    env,
    db: env.REPOBASE_DB,
    cli,
    ok,
    start,
    exec: (...args) => start(args).done,
    json: async (...args) => JSON.parse(await ok('--json', ...args)),
    /** Expects that status and a message, and returns the message. */
    async fails(status, ...args) {
      const result = await cli(...args)
      expect(result.status, result.err + result.out).toBe(status)
      expect(result.err).not.toMatch(/^$|\n\s+at /)
      return result.err
    },
    /** `{key: cid}` of the live records. */
    async cids(...args) {
      const rows = JSON.parse(await ok('list', '--json', ...args))
      return Object.fromEntries(rows.map((row) => [`${row.collection}/${row.rkey}`, row.cid]))
    },
    write(name, content) {
      mkdirSync(dirname(path(name)), { recursive: true })
      writeFileSync(path(name), content)
      return path(name)
    },
    read: (name) => readFileSync(path(name)),
  }
}
