# places.sh sources this.
größe() {
	here; read -r -u 9 -p größe
}

case $1 in
quietly) ;;
alias)
	here; take
	;;
*)
	block
	;;
esac
