import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, mkdtempSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import pg from 'pg'
import { findProgram } from './programs.js'

export const initdb = findProgram('initdb')
export const PASSWORD = 'a-password-to-hide'

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** A throwaway PostgreSQL on loopback, whose default collation is English and not C. */
export async function startPostgres({ durable = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'repobase-pg-'))
  chmodSync(folder, 0o777)
  const data = join(folder, 'data')
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {}
  const run = (program, ...args) =>
    execFileSync(join(dirname(initdb), program), ['-D', data, ...args], {
      ...user,
      cwd: folder,
      stdio: 'pipe',
    })
  const port = await freePort()
  run(
    'initdb',
    '-N',
    '-U',
    'tester',
    '-A',
    'trust',
    '-E',
    'UTF8',
    '--locale=C',
    '--locale-provider=icu',
    '--icu-locale=en-US',
  )
  run(
    'pg_ctl',
    'start',
    '-w',
    '-l',
    join(folder, 'log'),
    '-o',
    `-h 127.0.0.1 -p ${port} -k ${folder} ${durable ? '' : '-F'}`,
  )

  const urlOf = (database) => `postgres://tester:${PASSWORD}@127.0.0.1:${port}/${database}`
  const query = async (url, sql) => {
    const client = new pg.Client(url)
    await client.connect()
    return (await client.query(sql).finally(() => client.end())).rows
  }
  let databases = 0
  return {
    query,
    /** The URL of a new, empty database. */
    async createDatabase() {
      const name = `test${++databases}`
      await query(urlOf('postgres'), `CREATE DATABASE ${name}`)
      return urlOf(name)
    },
    stop() {
      run('pg_ctl', 'stop', '-m', 'immediate')
      rmSync(folder, { recursive: true })
    },
  }
}
