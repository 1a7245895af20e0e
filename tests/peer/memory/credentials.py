"""Lines as they occur in real work, with and without a credential. `§` stands for one, and `¶` for a line break."""

import base64
import random
import string

rng = random.Random(57)
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + string.digits
LOWER = string.ascii_lowercase + string.digits


def made(length, alphabet=string.ascii_letters + string.digits):
    """Return a random text. Secrets are made up as the tests run, so that no scanner takes this file for a leak."""
    return "".join(rng.choices(alphabet, k=length))


def encoded(text):
    return base64.b64encode(text.encode()).decode()


UUID = "-".join(made(length, HEX) for length in (8, 4, 4, 4, 12))
TOKENS = [
    *(prefix + made(length) for prefix, length in [
        ("sk-ant-oat01-", 95), ("sk-svcacct-", 120), ("ghs_", 36), ("github_pat_11", 82), ("glrt-", 20),
        ("rk_live_", 99), ("whsec_", 32), ("gsk_", 52), ("xai-", 80), ("pcsk_", 70), ("napi_", 64), ("npg_", 12),
        ("pscale_pw_", 43), ("fm2_", 90), ("nfp_", 36), ("rnd_", 28), ("vcp_", 56), ("phx_", 43), ("cio", 32),
        ("AKCp8", 68), ("ATBB", 32), ("dckr_pat_", 27), ("ops_eyJ", 90), ("sk.eyJ", 60), ("EAAG", 120), ("ABSK", 100),
        ("xoxp-12-", 32),
    ]),
    *(prefix + made(length, HEX) for prefix, length in [
        ("sk-", 32), ("sk-or-v1-", 64), ("sk_", 48), ("dop_v1_", 64), ("dor_v1_", 64), ("shpat_", 32), ("sbp_", 40),
        ("xkeysib-", 64), ("lsv2_pt_", 32), ("fc-", 32), ("bkua_", 40), ("sqp_", 40), ("sgp_", 40), ("jina_", 32),
    ]),
    "ASIA" + made(16, UPPER), "NRAK-" + made(27, UPPER), "csk-" + made(48, LOWER), "oy2" + made(43, LOWER),
    "sk-lf-" + UUID, "pat-na1-" + UUID, "HRKU-" + UUID, made(32, HEX) + "-us14", f"pat{made(14)}.{made(64, HEX)}",
    f"{made(3)}8Q~{made(16)}.{made(9)}~{made(7)}", f"re_{made(8)}_{made(24)}", f"M{made(25)}.G{made(5)}.{made(38)}",
    f"K10{made(64, HEX)}::server:{made(32, HEX)}", f"$2b$12${made(22)}.{made(30)}",
]  # fmt: skip
AROUND = {
    "Tr0ub4dor3": r"""
POSTGRES_PASSWORD=§
      - MYSQL_ROOT_PASSWORD=§
+SMTP_PASS=§
-  password: §
PASS=§
DB_PW=§
ADMINPASS=§
PGPASSWORD=§ psql -h db
SSHPASS=§ sshpass -e ssh pi
set -x DB_PASSWORD §
setenv DB_PASSWORD §
ENV DB_PASSWORD §
$env:DB_PASSWORD = "§"
DB_PASSWORD ?= §
DB_PASSWORD: "${DB_PASSWORD:-§}"
docker run -e REDIS_PASSWORD=§ redis
docker login -u dev -p § registry.example.com
podman login -u dev -p § registry.example.com
helm registry login example.com -u dev -p §
az login --service-principal -u app -p § --tenant shop
kubectl create secret generic db --from-literal=password=§
kubectl create secret docker-registry pull --docker-password=§
helm install db bitnami/postgresql --set auth.postgresPassword=§
- name: DB_PASSWORD¶  value: §
+        - name: DB_PASSWORD¶+          value: "§"
{"name": "DB_PASSWORD", "value": "§"}
{\"Name\":\"DB_PASSWORD\",\"Value\":\"§\"}
<add key="SmtpPassword" value="§" />
<property name="password" value="§"/>
<db:Password>§</db:Password>
define('DB_PASSWORD', '§');
os.environ.setdefault("DB_PASSWORD", "§")
password = os.getenv("DB_PASSWORD", "§")
const password = process.env.DB_PASSWORD || "§";
requests.get(url, auth=("admin", "§"))
auth: { user: "mail", pass: "§" }
'password' => '§',
password = b"§"
let password: &str = "§";
storePassword "§"
spring.datasource.password=§
{\\\"password\\\":\\\"§\\\"}
mongosh -u admin -p § shop
sqlcmd -S db -U sa -P §
ldapsearch -x -D cn=admin -w §
keytool -list -storepass §
openssl pkcs12 -export -passout pass:§
http -a admin:§ example.com
curl -s \¶  -u admin:§ example.com
wget --http-password=§ example.com
htpasswd -b users admin §
echo "root:§" | chpasswd
echo '§' | sudo -S reboot
echo § | docker login -u dev --password-stdin
redis-server --requirepass §
requirepass §
ALTER USER app PASSWORD '§';
CREATE USER app IDENTIFIED WITH mysql_native_password BY '§';
db.example.com:5432:shop:app:§
app:§@tcp(db:3306)/shop
jdbc:oracle:thin:scott/§@db:1521/shop
jdbc:postgresql://db/shop?user=app&password=§&ssl=true
mongodb+srv://app:§@cluster0.example.net/shop
smtp://me@example.com:§@smtp.example.com:587
https:\/\/dev:§@example.com\/shop
host=db user=app password=§ sslmode=require
**Password:** `§`
**Password**: §
| password | § |
psk="§"
smbclient //nas/share -U dev%§
lftp -u dev,§ example.com
zip -P § shop.zip shop
nmcli dev wifi connect Home password §
ConvertTo-SecureString "§" -AsPlainText
DriverManager.getConnection(url, "app", "§")
""",
    "k9&Lm;2,x#Qz!7": r"""
DB_PASSWORD=§
  password: §
password = '§'
{"password": "§"}
""",
    "Xy7(pq]2$Lm<9z": "export DB_PASSWORD=§\nSECRET_KEY = 'django-insecure-§'\n  password: §",
    "$ecr3t-Pa55!": "DB_PASSWORD='§'\n{\"password\": \"§\"}",
    r"k9\"Lm\\2xQz": '{"password": "§"}',
    "Summer.Time2024": "DB_PASSWORD=§",
    "swordfish": "POSTGRES_PASSWORD: §\n      - DB_PASSWORD=§\nspring.datasource.password=§",
    "abcd efgh ijkl mnop": 'EMAIL_HOST_PASSWORD="§"\nGMAIL_APP_PASSWORD=§',
    "k9Lm/2xQz+7a": "postgres://app:§@db:5432/shop",
    made(32, HEX): r"""
TWILIO_AUTH_TOKEN=§
DD_API_KEY: §
MAILGUN_KEY: §
ALGOLIA_ADMIN_KEY = "§"
"subscriptionKey": "§"
Ocp-Apim-Subscription-Key: §
PRIVATE-TOKEN: §
X-Auth-Key: §
Authorization: Token §
Authorization: Api-Key §
req.Header.Set("X-Api-Key", "§")
proxy_set_header X-Api-Key §;
GITHUB_PAT=§
API_KEY_OPENWEATHER=§
JWT_SECRET_STAGING=§
HASH_SALT=§
https://api.example.com/weather?q=Oslo&appid=§
https://example.com/cb?access_token=§&state=1
https://§@o1.ingest.sentry.io/42
https://mainnet.infura.io/v3/§
aws configure set aws_secret_access_key §
npm config set //registry.example.com/:_authToken §
gh secret set DEPLOY --body §
ngrok config add-authtoken §
vault login §
wandb login §
deploy --access-key § --region eu
deploy -token §
curl -b 'sessionid=§' example.com
Cookie: theme=dark; sid=§
my api key is §
token: >-¶  §
<ApiKey>§</ApiKey>
""",
    UUID: "HEROKU_API_KEY=§\nX-Postmark-Server-Token: §\nclient_secret = \"§\"",
    f"{made(6, LOWER)}.{made(16, LOWER)}": "kubeadm join 10.0.0.1:6443 --token §",
    "0x" + made(64, HEX): "PRIVATE_KEY=§\ncast send --private-key §",
    encoded("dev:swordfish"): '{"auths": {"example.com": {"auth": "§"}}}\n  password: §\nProxy-Authorization: Basic §',
    made(43) + "=": "PrivateKey = §\nAccountName=shop;AccountKey=§;EndpointSuffix=core\nAPP_KEY=base64:§",
    made(32, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"): "otpauth://totp/shop?secret=§&issuer=shop\nTOTP_SECRET=§",
    made(900, LOWER): 'refresh_token: "§"\n{"SessionToken": "§"}',
    "legal winner thank year wave sausage worth useful legal winner thank yellow": 'MNEMONIC="§"',
    made(64): "\n".join([
        r'"private_key": "-----BEGIN PRIVATE ' + r'KEY-----\n§\n-----END PRIVATE KEY-----\n"',
        "------BEGIN EC PRIVATE " + "KEY-----¶-§¶------END EC PRIVATE KEY-----",
        "-----BEGIN OPENSSH PRIVATE " + "KEY-----¶§¶-----END OPENSSH PRIVATE KEY-----",
        "    client-key-data: LS0tLS1CRUdJTi§",
    ]),
}  # fmt: skip
LEAKS = [
    *((f"it printed {token} and stopped", token) for token in TOKENS),
    *(
        (line.replace("§", secret).replace("¶", "\n"), secret)
        for secret, lines in AROUND.items()
        for line in lines.strip("\n").split("\n")
    ),
]

HARMLESS = [
    line.replace("¶", "\n")
    for line in rf"""
Merge: {made(7, HEX)} {made(7, HEX)}
index {made(7, HEX)}..{made(7, HEX)} 100644
uses: actions/checkout@{made(40, HEX)}
checksum = "{made(64, HEX)}"
--hash=sha256:{made(64, HEX)}
golang.org/x/text v0.14.0 h1:{made(43)}=
ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{made(43)} dev@laptop
ED25519 key fingerprint is SHA256:{made(43)}.
ETag: "{made(32, HEX)}"
X-Request-Id: {UUID}
Idempotency-Key: {UUID}
cache_key = "{made(32, HEX)}"
key: {made(40, HEX)}
/nix/store/{made(32, LOWER)}-python3-3.12.4/bin/python
pod/api-7d9f8b6c5d-x2k4p   1/1   Running
arn:aws:iam::123456789012:role/deploy
arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-AbC123
i-0{made(16, HEX)} vpc-0{made(16, HEX)}
01ARZ3NDEKTSV4RRFFQ69G5FAV
0x{made(40, HEX)}
toolu_01{made(22)}
cus_{made(14)}
task-{made(32, HEX)}
dist/assets/index-B4xQ9zKp.js
node_modules/.pnpm/@babel+core@7.24.0/node_modules
https://registry.example.com:443/@types/node
http://localhost:5173/@vite/client
http://localhost:3000/users/dev@example.com
ssh://git@example.com:2222/dev/shop.git
postgres://app:${{DB_PASSWORD}}@db/shop
postgres://user:password@localhost/db
postgres://%s:%s@%s/%s
DB_PASSWORD=
DB_PASSWORD=¶DB_HOST=db1.example.com
DB_PASSWORD=$DB_PASSWORD
DB_PASSWORD=$(cat /run/secrets/db)
DB_PASSWORD: ${{DB_PASSWORD:?required}}
DB_PASSWORD_FILE=/run/secrets/db
PASSWORD_MIN_LENGTH=12
TOKEN_URL=https://example.com/oauth2/token
TOKEN_TTL=3600
API_KEY_HEADER=X-Api-Key
SECRET_NAME=prod-db-2024
SSH_KEY=~/.ssh/id_ed25519
SSH_KEY=/home/dev/.ssh/id_ed25519
CACHE_KEY=build-linux-x86_64-v2
GPG_KEY_ID={made(16, HEX)}
OPENAI_API_KEY=sk-...
OPENAI_API_KEY=your-api-key-here
password: !vault |
password: "{{{{ db_password }}}}"
password = var.db_password
password: z.string().min(8),
password: Optional[str] = None
password: hashedPassword,
password: req.body.password,
password = getpass()
self.password = password
connect(user=user, password=password)
connect(password=pw1, host=host)
PASSWORD = settings.DB_PASSWORD
DB_PASSWORD: process.env.DB_PASSWORD,
const DB_PASSWORD = process.env.DB_PASSWORD || "";
if password != password2:
<input type="password" name="password" value="">
<input name="password" value={{password}} />
"password": "Password",
"forgotPassword": "Forgot your password?"
"confirmPassword": "Confirm password"
errors.password = "Must be at least 8 characters"
FATAL: password authentication failed for user "app"
Enter password:
[sudo] password for dev:
PasswordAuthentication no
the password is incorrect
the token is base64-encoded
docker login --password-stdin -u dev
docker run -p 8080:80 -u 1000:1000 nginx
mysql -u root -p shop
mysql --port=3306 -P 3306
--token-file /run/token
--password PASSWORD  the password to use
--token string   Bearer token for authentication
--- PASS: TestLogin2 (0.00s)
PASS=0 FAIL=0
pass: 12, fail: 0
first_pass = compile2(tree)
bypass=cache-v2
token = tokens[i+1]
token: Token<'a>,
csrf_token: csrfToken2
next_token = response.next_token
pad_token="<|endoftext|>"
tokenizer = "cl100k_base"
secretName: tls-cert-2024
secretKeyRef:¶  name: db¶  key: password
- name: DB_PASSWORD¶  valueFrom:
- name: TOKEN_TTL¶  value: "3600"
credentials: "same-origin"
id-token: write
"jsonwebtoken": "^9.0.2",
"js-tokens": "^4.0.0",
"registry-auth-token": "5.0.2-beta.1",
"@aws-sdk/credentials": "^3.556.0",
src/auth/token.py:42:    return token
src/auth/password:12:import hashlib
Authorization: Bearer <token>
Bearer authentication is required
headers.get("X-Api-Key", "")
fields = ("password", "password2")
pick(user, "token", "created_at")
unhexlify(d["password"].encode("ascii"))
mode==="use-credentials"?o.credentials="include":0
private_key: Ed25519PrivateKey | Ed448PrivateKey
private_key: ed25519.Ed25519PrivateKey
-----BEGIN PUBLIC KEY-----
sk-learn-compatible-estimators
re_compile_pattern_for_all_the_things
12:30:45:123:456
""".strip("\n").split("\n")
]
