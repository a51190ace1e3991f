import { RepobaseError } from '../base/errors.js'
import { OWN_PREFIX } from '../repo/keys.js'
import { jsonWrite } from '../repo/state.js'
import type { RepoView } from '../repo/view.js'
import type { ChangeSet } from '../repo/write/change-set.js'

export interface Servers {
  /** Talk to this server in place of the PDS that the DID document names. */
  pds?: string
  /** The PLC directory; https://plc.directory unless given. */
  plc?: string
}

/** The origin of a URL or of a bare host name. */
export function serverOrigin(text: string): string {
  const url = URL.parse(text.includes('://') ? text : `https://${text}`)
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url.origin
  throw new RepobaseError(
    'usage',
    'a server is given as a URL without a password, like https://pds.example.com',
  )
}

export function originsOf({ pds, plc }: Servers): Servers {
  return { pds: pds && serverOrigin(pds), plc: plc && serverOrigin(plc) }
}

const SERVERS_KEY = `${OWN_PREFIX}servers`

/** The servers that were named when this repo's account was last pulled. */
export async function recallServers({ kv, head }: RepoView): Promise<Servers> {
  const stored = (await kv.get(SERVERS_KEY))?.value.toString() ?? '{}'
  const { did, ...servers } = JSON.parse(stored) as Servers & { did?: string }
  return did === head.did ? servers : {}
}

export function rememberServers(set: ChangeSet, did: string, servers: Servers): Promise<void> {
  const write = jsonWrite(SERVERS_KEY, JSON.stringify({ did, ...servers }))
  return set.writePlain(new Map([[SERVERS_KEY, write]]))
}
