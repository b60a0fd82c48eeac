import { createCipheriv, pbkdf2Sync, randomBytes } from "node:crypto";
import { PutObjectCommand, paginateListObjectsV2, S3 } from "@aws-sdk/client-s3";

export interface Key {
  username: string;
  password: string;
}

export type BucketClient = ReturnType<typeof bucketClient>;

/** Looks at and tampers with a bucket, sharing no code with the driver. */
export function bucketClient(url: string, admin: Key, Bucket: string) {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const s3 = new S3({
    endpoint: url,
    region: "us-east-1",
    forcePathStyle: true,
    defaultsMode: "legacy",
    requestChecksumCalculation: "WHEN_REQUIRED",
    credentials: { accessKeyId: admin.username, secretAccessKey: admin.password },
  });

  /** MinIO's admin API takes requests that are signed like S3's. */
  async function administer(call: string, query: Record<string, string>, Body: Buffer): Promise<void> {
    const command = new PutObjectCommand({ Bucket: "minio", Key: `admin/v3/${call}`, Body });
    command.middlewareStack.add(
      (next) => (args) => {
        Object.assign(args.request as object, { query });
        return next(args);
      },
      { step: "build" },
    );
    await s3.send(command);
  }

  return {
    create: () => s3.createBucket({ Bucket }),
    put: (Key: string, Body: Buffer | string) => s3.putObject({ Bucket, Key, Body }),
    delete: (Key: string) => s3.deleteObject({ Bucket, Key }),
    close: () => s3.destroy(),

    async get(Key: string): Promise<Buffer> {
      return Buffer.from((await (await s3.getObject({ Bucket, Key })).Body?.transformToByteArray()) ?? []);
    },

    async keys(Prefix: string): Promise<string[]> {
      const keys: string[] = [];
      for await (const { Contents = [] } of paginateListObjectsV2({ client: s3 }, { Bucket, Prefix }))
        keys.push(...Contents.map(({ Key = "" }) => Key));
      return keys;
    },

    /** A new key that may do only what the IAM policy allows. */
    async createKey(policy: object): Promise<Key> {
      const [username, password] = [`key${randomBytes(6).toString("hex")}`, randomBytes(18).toString("hex")];
      const user = JSON.stringify({ secretKey: password, status: "enabled" });
      await administer("add-canned-policy", { name: username }, Buffer.from(JSON.stringify(policy)));
      await administer("add-user", { accessKey: username }, sealed(user, admin.password));
      const binding = { policyName: username, userOrGroup: username, isGroup: "false" };
      await administer("set-user-or-group-policy", binding, Buffer.alloc(0));
      return { username, password };
    },
  };
}

/** As MinIO wants a secret sent: one final fragment of its AES-GCM stream, under a key derived by PBKDF2. */
function sealed(text: string, password: string): Buffer {
  const [salt, nonce] = [randomBytes(32), randomBytes(8)];
  const key = pbkdf2Sync(password, salt, 8192, 32, "sha256");
  const seal = (sequence: number, plain: string, associated: Buffer): Buffer => {
    const cipher = createCipheriv("aes-256-gcm", key, Buffer.from([...nonce, sequence, 0, 0, 0])).setAAD(associated);
    return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  };
  const [pbkdf2AesGcm, lastFragment] = [2, 0x80];
  const associated = Buffer.from([lastFragment, ...seal(0, "", Buffer.alloc(0))]);
  return Buffer.concat([salt, Buffer.from([pbkdf2AesGcm]), nonce, seal(1, text, associated)]);
}
