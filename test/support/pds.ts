import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { accountStoresIn } from '../../src/formats/pds/data-folder.js'
import { Connection } from '../../src/kv/drivers/sqlite/connection.js'
import { listen } from './http.js'
import { freePort } from './postgres.js'
import { ROOT } from './programs.js'

const REFERENCE = join(ROOT, 'test/pds/reference')
export const hasPds = existsSync(join(REFERENCE, 'node_modules/@atproto/pds'))
export const PASSWORD = 'an account password'

/** A second PDS is given the PLC directory of the first. */
export async function startPds(...sharedPlc) {
  const folder = mkdtempSync(join(tmpdir(), 'repobase-pds-'))
  const child = spawn(
    process.env.REPOBASE_PDS_NODE ?? process.execPath,
    ['start.js', folder, await freePort(), await freePort(), ...sharedPlc],
    { cwd: REFERENCE, stdio: ['pipe', 'pipe', 'inherit'] },
  )
  const [line] = await Promise.race([
    once(child.stdout, 'data'),
    once(child, 'exit').then(() => Promise.reject(new Error('the PDS did not start'))),
  ])
  const { plc, pds } = JSON.parse(line)

  async function xrpc(method, body, token, type = 'application/json') {
    const headers = { 'content-type': type, ...(token && { authorization: `Bearer ${token}` }) }
    const response = await fetch(
      `${pds}/xrpc/com.atproto.${method}`,
      body
        ? { method: 'POST', headers, body: Buffer.isBuffer(body) ? body : JSON.stringify(body) }
        : { headers: { authorization: `Bearer ${token}` } },
    )
    const bytes = Buffer.from(await response.arrayBuffer())
    if (!response.ok) throw new Error(`${method}: ${response.status} ${bytes}`)
    return response.headers.get('content-type')?.includes('json') ? JSON.parse(bytes) : bytes
  }

  let accounts = 0
  return {
    plc,
    pds,
    folder,
    async createAccount() {
      const handle = `account${++accounts}.test`
      const { did, accessJwt } = await xrpc('server.createAccount', {
        handle,
        email: `${handle}@example.com`,
        password: PASSWORD,
      })
      const call = (method, body, type) => xrpc(method, body, accessJwt, type)
      return {
        did,
        handle,
        call,
        put: (key, record) =>
          call('repo.putRecord', {
            repo: did,
            collection: key.split('/')[0],
            rkey: key.split('/')[1],
            record,
          }),
        async fill(records) {
          const writes = Object.entries(records).map(([key, value]) => ({
            $type: 'com.atproto.repo.applyWrites#create',
            collection: key.split('/')[0],
            rkey: key.split('/')[1],
            value,
          }))
          while (writes.length > 0) {
            await call('repo.applyWrites', { repo: did, writes: writes.splice(0, 200) })
          }
        },
        car: () => call(`sync.getRepo?did=${did}`),
      }
    },
    /** Takes over an account of another PDS, and its DID. It stays deactivated, with no records. */
    async adopt({ did, handle, call }) {
      const method = 'com.atproto.server.createAccount'
      const { token } = await call(`server.getServiceAuth?aud=did:web:localhost&lxm=${method}`)
      const details = { did, handle, email: `${handle}@example.com`, password: PASSWORD }
      const { accessJwt } = await xrpc('server.createAccount', details, token)
      const require = createRequire(join(REFERENCE, 'start.js'))
      const rotationKey = await require('@atproto/crypto').Secp256k1Keypair.import('3c'.repeat(32))
      await new (require('@did-plc/lib').Client)(plc).updatePds(did, rotationKey, pds)
      return { call: (method, body, type) => xrpc(method, body, accessJwt, type) }
    },
    async stop() {
      child.stdin.end()
      await once(child, 'exit')
      rmSync(folder, { recursive: true })
    },
  }
}

/** Damages an account's store behind the back of its PDS. */
export function alterStore({ folder }, { did }, sql) {
  const { path } = accountStoresIn(folder).find((store) => store.did === did)
  Connection.forWriting(path).db.exec(`PRAGMA busy_timeout = 5000; ${sql}`).close()
}

/**
 * Stands between the CLI and a PDS. `meddle` sees each call, with its number among those of its
 * method; it answers by itself, or returns undefined to let the call through.
 */
export async function startProxy(target, meddle = () => undefined) {
  const calls = []
  const server = await listen(async (request, response) => {
    const body = await buffer(request)
    const [method] = /(?<=\.)\w+(?=\?|$)/.exec(request.url)
    const { authorization, 'content-type': type } = request.headers
    const forward = async () => {
      const headers = { ...(authorization && { authorization }), ...(type && { 'content-type': type }) }
      const answer = await fetch(target + request.url, {
        method: request.method,
        headers,
        body: body.length > 0 ? body : undefined,
      })
      return {
        status: answer.status,
        type: answer.headers.get('content-type'),
        bytes: Buffer.from(await answer.arrayBuffer()),
      }
    }
    calls.push({ method, body, token: authorization })
    if ((await meddle({ method, body, response, forward, number: server.count(method) })) !== undefined) {
      return
    }
    const answer = await forward()
    response.writeHead(answer.status, { 'content-type': answer.type }).end(answer.bytes)
  })
  onTestFinished(server.close)
  return Object.assign(server, {
    calls,
    count: (method) => calls.filter((call) => call.method === method).length,
  })
}
