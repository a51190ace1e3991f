import { fork } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, copyFileSync, fsyncSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { KEY_HEX } from '../support/cars.js'
import { BIN, ROOT } from '../support/programs.js'

const folder = mkdtempSync(join(tmpdir(), 'repobase-bench-'))
process.on('exit', () => rmSync(folder, { recursive: true }))

export const file = (name) => join(folder, name)
export const OUTPUT = file('output')
export const KEY_FILE = file('key')
writeFileSync(KEY_FILE, KEY_HEX)

// Extra certificates would add 50 ms to every start of Node, and flatter every ratio to an empty script.
export const env = {
  ...process.env,
  NODE_EXTRA_CA_CERTS: undefined,
  REPOBASE_TOKEN_SECRET: 'benchmark',
  ATP_PASSWORD: 'benchmark',
}

/** BENCH_BIN times another build, such as the last release. */
export const cli = (...args) => [process.env.BENCH_BIN ?? BIN, ...args]
export const peer = (name, ...args) => [join(ROOT, 'test/bench/peers', `${name}.js`), ...args]

export const launcher = fork(join(ROOT, 'test/bench/launcher.cjs'), { execArgv: [] })

/** One whole process, whose output goes to a file. */
export async function run(args) {
  launcher.send({ args: ['-r', join(ROOT, 'test/bench/peak.cjs'), ...args], env, output: OUTPUT })
  const [{ status, errors, seconds, peak }] = await once(launcher, 'message')
  if (status !== 0) throw new Error(`${args.join(' ')} exited ${status}: ${errors}`)
  return { seconds, megabytes: (Number(peak) * 1024) / 1e6 }
}

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

/** The median time and the highest peak of several runs. `before` is not timed. */
export async function time(args, { runs = 5, before = () => {} } = {}) {
  const results = []
  while (results.length < runs) {
    await before()
    results.push(await run(args))
  }
  return summarize(results)
}

/** As `time` for two commands, which take turns so that both meet the same load on the machine. */
export async function timeBoth(ours, theirs, { runs = 5, before = () => {}, after = () => {} } = {}) {
  const results = [[], []]
  while (results[0].length < runs) {
    for (const [side, args] of [ours, theirs].entries()) {
      await before()
      results[side].push(await run(args))
      after()
    }
  }
  return results.map(summarize)
}

function summarize(results) {
  return {
    seconds: median(results.map((result) => result.seconds)),
    megabytes: Math.max(...results.map((result) => result.megabytes)),
  }
}

export function removeStore(path) {
  for (const suffix of ['', '-wal', '-shm']) rmSync(path + suffix, { force: true, recursive: true })
}

/** Flushed, so that the timed command's own fsync does not pay for the copy. */
export function copyStore(from, to) {
  removeStore(to)
  copyFileSync(from, to)
  const copy = openSync(to, 'r+')
  fsyncSync(copy)
  closeSync(copy)
}

export function printRow(...cells) {
  console.log(`| ${cells.join(' | ')} |`)
}

export function printHeading(title, ...columns) {
  console.log(`\n## ${title}\n`)
  printRow(...columns)
  printRow(...columns.map(() => '---'))
}

export const duration = (seconds) =>
  seconds < 0.1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`
export const COMPARISON = ['Job', 'repobase', 'Peak', 'Compared with', 'It took', 'Ratio']

export function compare(job, ours, rival, theirs) {
  const ratio = ours.seconds / theirs.seconds
  printRow(
    job,
    duration(ours.seconds),
    ours.megabytes ? `${Math.round(ours.megabytes)} MB` : '',
    rival,
    duration(theirs.seconds),
    ratio < 0.9 ? `${(1 / ratio).toFixed(1)}x as fast` : `${ratio.toFixed(2)}x the time`,
  )
}

/** A row for a job that has no rival. */
export function weigh(job, { seconds, megabytes }, columns = COMPARISON) {
  printRow(job, duration(seconds), `${Math.round(megabytes)} MB`, ...columns.slice(3).fill(''))
}

/** A suite that prints one table. Each of its jobs adds rows, and can be run alone. */
export function table(title, columns, jobs) {
  return async (names = Object.keys(jobs)) => {
    if (!names.every((name) => name in jobs)) throw new Error(`The jobs are ${Object.keys(jobs).join(', ')}.`)
    printHeading(title, ...columns)
    for (const name of names) await jobs[name]()
  }
}
