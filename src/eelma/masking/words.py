"""The word lists of masking, in lower case and parted by commas.

In a label, a space stands for a space, a hyphen, an underscore or nothing, and a final * for an ending of up
to four letters. A label also counts without its accents.
"""


def _listed(words: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in words.split(","))


# Labels whose value is a secret, whatever it looks like.
PASSWORDS = _listed("""
    password, passwd, pass phrase, passcode, pwd, pswd, pw, psk, requirepass, masterauth, cpassword,
    user pass, db pass, admin pass, root pass, store pass, key pass, key content,
    api key, access key, private key, secret key, license key, licence key, account key, master key,
    encryption key, signing key, subscription key, shared key, preshared key, recovery key, unseal key,
    client secret, app secret, api secret, jwt secret, webhook secret, shared secret, consumer secret,
    access token, auth token, api token, refresh token, session token, bearer token, bot token,
    seed phrase, recovery phrase, secret phrase, secret answer, security answer,
    passwort*, passwörter, kennwort*, kennwörter, zugangsdaten, api schlüssel, zugangsschlüssel,
    geheimer schlüssel, wachtwoord*, lösenord*, passord*, adgangskode*, kodeord*, salasan*, parool*,
    mot de passe, mots de passe, mdp, clé api, clé d'api, clé secrète, clé privée, clé d'accès,
    contraseña, contrasenya, clave api, clave de api, clave de acceso, clave secreta, clave privada,
    senha, palavra passe, chave api, chave de api, chave de acesso, chave secreta, chiave api,
    chiave segreta, parola d'ordine, parolă, hasło, hasła, klucz api, heslo, hesla, geslo, lozinka, jelszó,
    jelszav*,
    slaptažodis, lykilorð*, zaporka, fjalëkalim*, pasahitz*, cyfrinair, pasfhocal, contrasinal, wagwoord,
    şifre*, kata sandi, kata laluan, mật khẩu, nenosiri, nywila,
    парол*, лозинка, ключ api, api ключ, секретный ключ, ключ доступа, κωδικός πρόσβασης, συνθηματικό,
    סיסמה, סיסמא, كلمة المرور, كلمة مرور, كلمة السر, رمز عبور, گذرواژه, پاس ورڈ, पासवर्ड, পাসওয়ার্ড,
    პაროლი, գաղտնաբառ, құпия сөз, нууц үг, የይለፍ ቃል, పాస్వర్డ్, పాస్\u200cవర్డ్, ಪಾಸ್ವರ್ಡ್, પાસવર્ડ, ਪਾਸਵਰਡ,
    கடவுச்சொல், รหัสผ่าน, 密码, 密碼, 口令, 密钥, 秘钥, 密鑰, 金鑰, 私钥, パスワード, パスフレーズ, 合言葉,
    秘密鍵, api キー, アクセスキー, 비밀 번호, 패스워드, 암호, api 키
""")
# Labels whose value is a secret if it has a digit.
CODES = _listed("""
    pin, pin code, otp, totp, cvv, cvc, ssn, social security number, card number,
    passport number, security code, verification code, access code, 2fa code, mfa code, recovery code,
    backup code, one time code, geheimzahl, zugangscode, sicherheitscode, bestätigungscode, kartennummer,
    code secret, code de vérification, código de verificación, código de seguridad, código de verificação,
    пин код, код подтверждения, 验证码, 驗證碼, 暗証番号, 認証コード, 인증 번호
""")
# Labels that name other things too, as a parser's token does, so the value must not look like one of those.
AMBIGUOUS = _listed("""
    token, secret, credential, credentials, creds, cookie, session id, authorization, pass, mnemonic,
    nt hash, lm hash, ntlm, aes key, key data, geheimnis, schlüssel, sleutel, jeton, clave, secreto, chave,
    segredo, segreto, parola, parole, sandi, токен, секрет, ключ, κωδικός, 令牌, トークン, シークレット, 토큰
""")
# After a label, these name the secret itself, and those name something about it.
SAME = _listed("key base, key, hash, digest, value, confirmation, confirm, string, plain, hex, base64, b64")
ABOUT = _listed("""
    file, path, dir, url, uri, endpoint, name, type, id, ids, arn, ref, at, date, time, set, expiry, expires,
    changed, length, len, count, limit, policy, field, label, prompt, env, var, version, algorithm, hasher,
    hashers, encryption, method, format, class, model, domain, pattern, regex, re, error, user, username
""")
# What leads from a label to its value in a sentence.
LINKS = _listed("""
    is, was, to, be, ist, lautet, war, auf, est, es, era, é, è, är, er, on, je, jest, adalah, là, это, на, هي,
    είναι, היא
""")
# What leads to the owner of a secret.
OWNERS = _listed("for, of, by, from, as, on, at, in, with, für, von, pour, de, para, per, di, voor, для, dla")
# The heading of a column of accounts.
ACCOUNTS = _listed("user, username, name, login, account, email, id, benutzer, usuario, utilisateur, логин")
# Words that show a value to be a sentence, a type or a state.
PROSE = _listed("""
    a, an, the, this, that, it, its, is, are, was, be, been, has, have, to, of, for, in, on, at, by, with,
    from, and, or, if, as, not, no, yes, you, your, we, must, should, can, cannot, will, may, please, use,
    used, see, enter, sorry, try, again, wrong, incorrect, invalid, valid, failed, failure, denied, error,
    expired, missing, empty, blank, unset, set, required, optional, changed, updated, reset, accepted, ok,
    unknown, hidden, redacted, weak, strong, never, enabled, disabled, found, expected, permission,
    authentication, null, none, nil, true, false, undefined, str, string, int, integer, bool, boolean,
    bytes, text, varchar, any, dict, list, object, await, new, lambda, function, files, compat,
    falsch, erforderlich, bitte, nicht, obligatoire, requis, incorrecta, incorreta, obligatoria, errata
""")
# Defaults, account names and programs. They are masked where they are used as a secret, and nowhere else.
COMMON = _listed("""
    admin, administrator, root, user, username, guest, anonymous, default, test, testing, example, sample,
    demo, dummy, fake, public, private, system, server, client, service, manager, master, local, localhost,
    login, hello, welcome, correct, postgres, mysql, redis, mongo, oracle, docker, ubuntu, debian, python,
    python3, bash, sudo, whoami, exit, quit, logout, clear, help, history, hostname, cancel, submit, info,
    warning, debug, base64, sha256
""")
# Words of a line that reports a login.
LOGINS = _listed("""
    login, logon, logged in, signed in, authenticat, credential, creds, cracked, success, [+], [-], anmeldung,
    connexion, inicio de sesión, вход, 登录, ログイン
""")
# How the names begin of calls that take a password among their arguments.
CALLS = _listed("""
    login, logon, signin, sign_in, signup, sign_up, auth, credential, connect, begin, pdo, bind, passw,
    checkpw, hashpw, createuser, create_user, createsuper, create_super, adduser, add_user, addsuper,
    add_super
""")
# What a line that reports a login says of other things than accounts, as in `port:ssh`.
FIELDS = _listed("image, status, state, result, code, port, host, domain, name, username, id, role, method")
# The folders in which ordinary paths begin.
FOLDERS = _listed("bin, sbin, usr, etc, var, tmp, opt, home, root, run, dev, proc, srv, mnt, app, lib, users")
# The flags that take a password, by the start of a program's name. The case of a flag matters.
FLAGS = {
    "mysql": "-p",
    "mariadb": "-p",
    "mongo": "-p",
    "sshpass": "-p",
    "login": "-p",
    "7z": "-p",
    "unrar": "-p",
    "redis-cli": "-a|auth|AUTH",
    "sqlcmd": "-P",
    "zip": "-P",
    "unzip": "-P",
    "ldap": "-w",
    "openssl": "-k",
    "ssh-keygen": "-N|-P",
    "snmp": "-c|-A|-X",
}
